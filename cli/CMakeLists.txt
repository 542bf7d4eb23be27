find_package(CLI11 REQUIRED)

# The commands are a library, because the Python package installs the same command.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(tahr_cli STATIC ${sources})
target_link_libraries(tahr_cli PUBLIC tahr::tahr PRIVATE CLI11::CLI11)
target_compile_options(tahr_cli PRIVATE $<$<CONFIG:Release>:-Og>)
set_property(SOURCE arguments.cpp PROPERTY COMPILE_DEFINITIONS TAHR_VERSION="${PROJECT_VERSION}")

tahr_program(tahr_command main.cpp)
target_link_libraries(tahr_command PRIVATE tahr_cli)
set(search_path "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}:$ORIGIN/../${CMAKE_INSTALL_LIBDIR}/tahr")
set_target_properties(tahr_command PROPERTIES OUTPUT_NAME tahr BUILD_WITH_INSTALL_RPATH ON
                                              INSTALL_RPATH "$ORIGIN/../lib;${search_path}")
install(TARGETS tahr_command)
tahr_set_installed_search_path(${CMAKE_INSTALL_BINDIR}/tahr ${search_path})
