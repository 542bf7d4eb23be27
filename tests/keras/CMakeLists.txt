add_executable(keras_registered registered.cpp)
target_link_libraries(keras_registered PRIVATE tahr::tahr)
set_target_properties(keras_registered PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/tests)

# `make test` creates the environment that holds Keras.
set(pytest ${PROJECT_SOURCE_DIR}/.conda-keras/bin/pytest -q ${CMAKE_CURRENT_SOURCE_DIR} --bin=${PROJECT_BINARY_DIR}/bin)
add_test(NAME keras COMMAND ${pytest} -m "not slow")
add_test(NAME keras_slow COMMAND ${pytest} -m slow CONFIGURATIONS Full)
add_test(NAME keras_layers_on_xla COMMAND ${PROJECT_SOURCE_DIR}/.conda-keras/bin/pytest -q
         ${CMAKE_CURRENT_SOURCE_DIR}/test_layers.py --bin=${PROJECT_BINARY_DIR}/bin --device=xla-cpu:8 CONFIGURATIONS Full)
