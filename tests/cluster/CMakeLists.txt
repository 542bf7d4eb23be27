# Every rank runs every test. The faults of a job are in tests/python/test_ranks.py, which can watch one end.
find_program(MPIEXEC mpiexec REQUIRED)

add_executable(test_cluster ranks_test.cpp)
target_link_libraries(test_cluster PRIVATE tahr_test_support GTest::gtest_main)
set_target_properties(test_cluster PROPERTIES OUTPUT_NAME cluster RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/tests)

add_library(pod_plugin MODULE pod_plugin.cpp)
target_link_libraries(pod_plugin PRIVATE pjrt_c_api)
add_dependencies(test_cluster pod_plugin mock_plugin)
target_compile_definitions(test_cluster PRIVATE POD_PLUGIN="$<TARGET_FILE:pod_plugin>"
                           MOCK_PLUGIN="$<TARGET_FILE:mock_plugin>")

set(ranks ${MPIEXEC} -launcher fork -hosts localhost -n)
add_test(NAME cluster COMMAND ${ranks} 3 $<TARGET_FILE:test_cluster> --gtest_brief=1 --gtest_filter=-Slow*)
add_test(NAME cluster_slow COMMAND ${ranks} 2 $<TARGET_FILE:test_cluster> --gtest_brief=1 CONFIGURATIONS Full)
set(open_mpi ${PROJECT_SOURCE_DIR}/.conda-openmpi/bin)
add_test(NAME cluster_open_mpi COMMAND ${open_mpi}/mpiexec --allow-run-as-root --oversubscribe --bind-to none -n 3
                                       $<TARGET_FILE:test_cluster> --gtest_brief=1 --gtest_filter=-Slow* CONFIGURATIONS Full)
set_tests_properties(cluster_open_mpi PROPERTIES ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${open_mpi})
# MPI keeps some memory to the end.
set(asan_options detect_leaks=0:suppressions=${PROJECT_SOURCE_DIR}/tests/suppressions/address.txt)
set_tests_properties(cluster cluster_slow cluster_open_mpi PROPERTIES
                     ENVIRONMENT "TAHR_COMPILE_CACHE=off;ASAN_OPTIONS=${asan_options}")
