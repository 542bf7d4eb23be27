# `cmake --install` gives a package for find_package(tahr), with the target tahr::tahr.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tahr)
install(TARGETS tahr EXPORT tahrTargets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/tahr ${TAHR_DECLARED}/tahr
        TYPE INCLUDE FILES_MATCHING PATTERN "*.h" PATTERN backends EXCLUDE)
install(EXPORT tahrTargets NAMESPACE tahr:: DESTINATION ${package_folder})
write_basic_package_version_file(tahrConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/tahrConfig.cmake ${PROJECT_BINARY_DIR}/tahrConfigVersion.cmake
        DESTINATION ${package_folder})
