find_package(dnnl REQUIRED)
find_package(hwy REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

tahr_room(cpu OPTIMIZE USES tahr_graph tahr_reference LIBRARIES DNNL::dnnl hwy::hwy OpenMP::OpenMP_CXX)

# A value that is computed twice must come out the same, so the compiler may not fuse products and sums as it likes.
target_compile_options(tahr_cpu PRIVATE -ffp-contract=off)

# Highway compiles a kernel file once for each instruction set, by having it include itself.
file(GLOB kernels CONFIGURE_DEPENDS simd/*.cpp steps/loop_routines.cpp)
set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
