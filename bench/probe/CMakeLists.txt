# tahr-probe is one file to copy to a GPU or TPU host: it needs only glibc and the device's plugin.

# From an archive, the linker takes only the files that the program uses, and so only their libraries.
get_property(rooms GLOBAL PROPERTY TAHR_ROOMS)
list(REMOVE_ITEM rooms tahr_cpu)
add_library(tahr_without_cpu STATIC)
target_link_libraries(tahr_without_cpu PRIVATE ${rooms})

add_executable(tahr-probe main.cpp left_out.cpp static_fmt.cpp $<TARGET_OBJECTS:tahr_workloads>)
set_target_properties(tahr-probe PROPERTIES UNITY_BUILD OFF)  # static_fmt.cpp must come first in its unit.
target_include_directories(tahr-probe PRIVATE ${PROJECT_SOURCE_DIR} ${TAHR_DECLARED})
find_library(STATIC_ZLIB libz.a REQUIRED)
target_link_libraries(tahr-probe PRIVATE tahr_without_cpu ${STATIC_ZLIB})
target_compile_options(tahr-probe PRIVATE $<$<CONFIG:Release>:-Og>)
target_link_options(tahr-probe PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed,--exclude-libs,ALL
                    $<$<CONFIG:Release>:-s>)
