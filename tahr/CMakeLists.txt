# Each room uses only rooms that come before it.
foreach(room core graph backends/reference backends/cpu backends/pjrt runtime ops portable onnx conformance cluster data nn formats train models tune inspect top)
  add_subdirectory(${room})
endforeach()

get_property(rooms GLOBAL PROPERTY TAHR_ROOMS)
add_library(tahr SHARED)
add_library(tahr::tahr ALIAS tahr)
target_link_libraries(tahr PUBLIC $<BUILD_INTERFACE:fmt::fmt> PRIVATE ${rooms})
target_compile_features(tahr PUBLIC cxx_std_20)
target_include_directories(tahr PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<BUILD_INTERFACE:${TAHR_DECLARED}>
                           $<INSTALL_INTERFACE:include>)
target_link_options(tahr PRIVATE LINKER:-Bsymbolic-functions)
