# `cmake --install` gives a package for find_package(tahr), with the target tahr::tahr. It holds every library that tahr
# needs and finds them by relative paths, so it can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The environment's compiler adds its own folder to every search path.
function(tahr_set_installed_search_path file path)
  install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${file}\" NEW_RPATH \"${path}\")")
endfunction()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tahr)
set(private_libraries ${CMAKE_INSTALL_LIBDIR}/tahr)
set(private_headers ${CMAKE_INSTALL_INCLUDEDIR}/tahr/third_party)

# CMake pads a search path that it will edit later with empty entries, which load libraries from the current folder.
set_target_properties(tahr PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/tahr")
# Without it, CMake warns of each library whose search path has a dot in it.
install(CODE "if(POLICY CMP0207)\n cmake_policy(SET CMP0207 NEW)\n endif()")
install(TARGETS tahr EXPORT tahrTargets RUNTIME_DEPENDENCY_SET libraries)
install(RUNTIME_DEPENDENCY_SET libraries PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|util|resolv)[.]so"
        LIBRARY DESTINATION ${private_libraries})
tahr_set_installed_search_path(${CMAKE_INSTALL_LIBDIR}/libtahr.so "$ORIGIN/tahr")
install(DIRECTORY ${PROJECT_SOURCE_DIR}/tahr ${TAHR_DECLARED}/tahr
        TYPE INCLUDE FILES_MATCHING PATTERN "*.h" PATTERN backends EXCLUDE)

# tahr's headers use fmt's.
get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
install(DIRECTORY ${fmt_headers}/fmt DESTINATION ${private_headers})
target_include_directories(tahr SYSTEM INTERFACE $<INSTALL_INTERFACE:${private_headers}>)
target_compile_definitions(tahr INTERFACE $<INSTALL_INTERFACE:FMT_SHARED>)
string(REGEX MATCH "^[0-9]+" fmt_major ${fmt_VERSION})
string(REGEX MATCH "^[0-9]+" gcc_major ${CMAKE_CXX_COMPILER_VERSION})

install(EXPORT tahrTargets NAMESPACE tahr:: DESTINATION ${package_folder})
configure_file(${PROJECT_SOURCE_DIR}/cmake/tahrConfig.cmake tahrConfig.cmake @ONLY)
write_basic_package_version_file(tahrConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tahrConfig.cmake ${PROJECT_BINARY_DIR}/tahrConfigVersion.cmake
        DESTINATION ${package_folder})
