# It needs the CUDA plugin of .conda-cuda/, and no GPU.
add_executable(test_h100 compile_test.cpp)
target_link_libraries(test_h100 PRIVATE tahr_test_support tahr_workloads GTest::gtest_main)
set_target_properties(test_h100 PROPERTIES OUTPUT_NAME h100 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/tests)
add_test(NAME h100 COMMAND test_h100 --gtest_brief=1 CONFIGURATIONS Full)
set_tests_properties(h100 PROPERTIES TIMEOUT 3600 ENVIRONMENT CONDA_PREFIX=${PROJECT_SOURCE_DIR}/.conda-cuda)
