if(TARGET tahr::tahr)
  return()
endif()
include(${CMAKE_CURRENT_LIST_DIR}/tahrTargets.cmake)

get_filename_component(_tahr_libraries ${CMAKE_CURRENT_LIST_DIR}/../../tahr ABSOLUTE)
target_link_libraries(tahr::tahr INTERFACE ${_tahr_libraries}/libfmt.so.@fmt_major@)
# A program has one C++ runtime, and it must be no older than the one that tahr was built with.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS @gcc_major@)
  target_link_libraries(tahr::tahr INTERFACE ${_tahr_libraries}/libstdc++.so.6 ${_tahr_libraries}/libgcc_s.so.1)
endif()
