# A room is a folder of tahr/ with one job. Its sources become the object library tahr_<name>, and a part of libtahr.
#
#   tahr_room(name [OPTIMIZE] [USES rooms and libraries in its headers] [LIBRARIES libraries in its sources only])
#
# Most rooms only build graphs, once per shape, so they are compiled for a quick build. OPTIMIZE marks one that loops
# over data, or that every op on data goes through.
function(tahr_room name)
  cmake_parse_arguments(ROOM "OPTIMIZE" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  file(GLOB declared ${TAHR_DECLARED}/tahr/${name}/*.cpp)
  set_source_files_properties(${declared} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  add_library(tahr_${name} OBJECT ${sources} ${declared})
  add_dependencies(tahr_${name} tahr_declarations)
  target_include_directories(tahr_${name} PUBLIC ${PROJECT_SOURCE_DIR} ${TAHR_DECLARED})
  target_link_libraries(tahr_${name} PUBLIC ${ROOM_USES} PRIVATE ${ROOM_LIBRARIES})
  target_compile_options(tahr_${name} PRIVATE -fno-semantic-interposition
                         $<$<CONFIG:Release>:$<IF:$<BOOL:${ROOM_OPTIMIZE}>,-O2,-Og>>)
  set_property(GLOBAL APPEND PROPERTY TAHR_ROOMS tahr_${name})
endfunction()

# A program that uses libtahr.
function(tahr_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE tahr::tahr)
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-Og>)
endfunction()
