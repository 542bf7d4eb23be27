find_package(Eigen3 REQUIRED)

tahr_room(reference OPTIMIZE USES tahr_graph LIBRARIES Eigen3::Eigen)

# The SVD takes its options at run time, which Eigen discourages, because each setting would be compiled anew. Its
# templates take long to compile, so the file stays apart, where ccache has it until it changes.
set_source_files_properties(library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS
                            EIGEN_NO_DEPRECATED_WARNING)
