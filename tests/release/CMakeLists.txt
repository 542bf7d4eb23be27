find_package(Python REQUIRED COMPONENTS Interpreter)

# The code in each release's manual runs with today's, in tests/docs.
add_test(NAME release COMMAND ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
set(paths ${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/docs)
set_tests_properties(release PROPERTIES
                     ENVIRONMENT "TAHR_BUILD=${PROJECT_BINARY_DIR};CXX=${CMAKE_CXX_COMPILER};PYTHONPATH=${paths}")
