cmake_minimum_required(VERSION 3.28)
project(tahr VERSION 0.1.0 LANGUAGES C CXX)

option(TAHR_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TAHR_BUILD_PROGRAMS "Build the command line, the examples and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TAHR_BUILD_PYTHON "Build the Python package" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Options structs are filled by name, so leaving fields out is the point.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

find_package(fmt REQUIRED)
include(cmake/Declarations.cmake)
include(cmake/Rooms.cmake)
add_subdirectory(tahr)
include(cmake/Install.cmake)

if(TAHR_BUILD_PROGRAMS OR TAHR_BUILD_PYTHON)
  add_subdirectory(cli)
endif()

if(TAHR_BUILD_PROGRAMS)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()

if(TAHR_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(TAHR_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
