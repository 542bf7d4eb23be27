find_package(Python REQUIRED COMPONENTS Interpreter)

set(with_keras ${CMAKE_CURRENT_SOURCE_DIR}/with_keras)
set(under_keras ${CMAKE_CURRENT_SOURCE_DIR}/under_keras)
set(with_tensorflow ${CMAKE_CURRENT_SOURCE_DIR}/with_tensorflow)
set(with_bert ${CMAKE_CURRENT_SOURCE_DIR}/test_bert_oracles.py)
set(pytest ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR} --ignore=${with_keras} --ignore=${under_keras}
    --ignore=${with_bert} --ignore=${with_tensorflow})
add_test(NAME python COMMAND ${pytest} -m "not slow")
add_test(NAME python_slow COMMAND ${pytest} -m slow CONFIGURATIONS Full)
# The other environments may have another version of Python, which the same module serves.
set(pytest ${PROJECT_SOURCE_DIR}/.conda-keras/bin/python -m pytest -q ${with_keras})
add_test(NAME python_keras COMMAND ${pytest} -m "not slow")
add_test(NAME python_keras_slow COMMAND ${pytest} -m slow CONFIGURATIONS Full)
add_test(NAME python_bert COMMAND ${PROJECT_SOURCE_DIR}/.conda-bert/bin/python -m pytest -q ${with_bert} CONFIGURATIONS Full)
set_tests_properties(python python_slow python_keras python_keras_slow python_bert PROPERTIES
                     ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;KERAS_BACKEND=jax;JAX_PLATFORMS=cpu;POD_PLUGIN=$<TARGET_FILE:pod_plugin>")
set(pytest ${PROJECT_SOURCE_DIR}/.conda-keras/bin/python -m pytest -q ${under_keras})
add_test(NAME keras_backend COMMAND ${pytest} -m "not slow")
add_test(NAME keras_backend_slow COMMAND ${pytest} -m slow CONFIGURATIONS Full)
set_tests_properties(keras_backend keras_backend_slow PROPERTIES ENVIRONMENT
                     "PYTHONPATH=${PROJECT_BINARY_DIR}/python;KERAS_BACKEND=tahr;KERAS_ALLOW_UNOFFICIAL_BACKEND=1;JAX_PLATFORMS=cpu")
add_test(NAME python_tensorflow COMMAND ${PROJECT_SOURCE_DIR}/.conda-tensorflow/bin/python -m pytest -q ${with_tensorflow}
         CONFIGURATIONS Full)
set_tests_properties(python_tensorflow PROPERTIES ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;KERAS_BACKEND=tensorflow")
# pytest's status when it finds nothing to run.
set_tests_properties(python_slow python_keras_slow PROPERTIES SKIP_RETURN_CODE 5)
