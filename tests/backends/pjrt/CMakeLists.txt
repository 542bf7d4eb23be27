tahr_tests(backends/pjrt)

if(TARGET tahr-probe)
  add_test(NAME probe_on_xla COMMAND tahr-probe xla-cpu:2 vae CONFIGURATIONS Full)
  if(NOT CMAKE_CXX_FLAGS MATCHES sanitize)
    add_test(NAME probe COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:tahr-probe>
                                -P ${CMAKE_CURRENT_SOURCE_DIR}/needs_only_glibc.cmake)
  endif()
endif()

add_library(mock_plugin MODULE mock_plugin.cpp)
target_link_libraries(mock_plugin PRIVATE pjrt_c_api)
add_dependencies(test_backends_pjrt mock_plugin)
target_link_libraries(test_backends_pjrt PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(test_backends_pjrt PRIVATE MOCK_PLUGIN="$<TARGET_FILE:mock_plugin>")
