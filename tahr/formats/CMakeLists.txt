find_package(HDF5 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)

tahr_room(formats USES tahr_nn tahr_data tahr_portable LIBRARIES ${HDF5_C_LIBRARY_hdf5} ZLIB::ZLIB)
target_include_directories(tahr_formats SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})

# Apart from the rest, so that tahr-probe goes without the Unicode and HDF5 libraries.
set_source_files_properties(attachments.cpp hdf5/output.cpp hdf5/write.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
