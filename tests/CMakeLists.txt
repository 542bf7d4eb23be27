find_package(GTest REQUIRED)

# Tests are compiled without optimization, which is quickest to build. The work happens in libtahr.
add_compile_options(-O0)

file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(tahr_test_support STATIC ${support_sources})
target_link_libraries(tahr_test_support PUBLIC tahr::tahr GTest::gtest)

# One program for a folder of tests: tests/graph gives build/bin/tests/graph. A suite whose name starts with "Slow"
# runs only in `make test-full`.
function(tahr_tests folder)
  string(REPLACE "/" "_" name ${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*_test.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE tahr_test_support GTest::gtest_main)
  set_target_properties(test_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/tests)
  add_test(NAME ${name} COMMAND test_${name} --gtest_brief=1 --gtest_filter=-Slow*)
  add_test(NAME ${name}_slow COMMAND test_${name} --gtest_brief=1 --gtest_filter=Slow* CONFIGURATIONS Full)
  set_tests_properties(${name} ${name}_slow PROPERTIES ENVIRONMENT TAHR_COMPILE_CACHE=off)
endfunction()

foreach(folder core graph backends/cpu runtime portable data nn formats models train tune inspect concurrency)
  tahr_tests(${folder})
endforeach()

# The kernels again, as CPUs with narrower vectors run them.
add_test(NAME backends_cpu_avx2 COMMAND test_backends_cpu --gtest_brief=1 --gtest_filter=-Slow*)
add_test(NAME backends_cpu_baseline COMMAND test_backends_cpu --gtest_brief=1 --gtest_filter=-Slow* CONFIGURATIONS Full)
foreach(isa avx2 baseline)
  set_tests_properties(backends_cpu_${isa} PROPERTIES ENVIRONMENT TAHR_CPU_ISA=${isa})
endforeach()

add_subdirectory(backends/pjrt)
add_subdirectory(cluster)
add_subdirectory(keras)
if(TARGET tahr_workloads)
  add_subdirectory(h100)
endif()
if(TARGET tahr_command)
  add_subdirectory(cli)
endif()
set_property(SOURCE train/estimator_test.cpp PROPERTY COMPILE_DEFINITIONS TAHR_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")

# The tests write images of every kind.
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
target_link_libraries(test_data PRIVATE JPEG::JPEG PNG::PNG)

# The HDF5 library makes the files that tahr's reader is tested on.
find_package(HDF5 REQUIRED COMPONENTS C)
target_include_directories(test_formats PRIVATE ${HDF5_INCLUDE_DIRS})
target_link_libraries(test_formats PRIVATE ${HDF5_C_LIBRARY_hdf5})

if(NOT CMAKE_CXX_FLAGS MATCHES sanitize)
  add_test(NAME package COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DCOMPILER=${CMAKE_CXX_COMPILER}
                                -P ${CMAKE_CURRENT_SOURCE_DIR}/package/check.cmake)
endif()

if(TAHR_BUILD_PYTHON)
  add_subdirectory(python)
  if(TARGET tahr_command)
    add_subdirectory(docs)
    add_subdirectory(release)
  endif()
endif()
