find_package(Python REQUIRED COMPONENTS Interpreter)

add_test(NAME docs COMMAND ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR} -m "not slow")
add_test(NAME docs_slow COMMAND ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR} -m slow CONFIGURATIONS Full)
set_tests_properties(docs docs_slow PROPERTIES ENVIRONMENT "TAHR_BUILD=${PROJECT_BINARY_DIR};CXX=${CMAKE_CXX_COMPILER}")
