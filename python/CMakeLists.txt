# The Python packages. The build leaves them ready to import in build/python, and `pip` installs the same files.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/tahr)

# One module serves every Python from 3.12 on, and each earlier one needs its own.
# Most of it only passes calls along, and is compiled for a quick build.
file(GLOB binding_sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(tahr_binding STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN tahr ${binding_sources})
target_link_libraries(tahr_binding PRIVATE tahr::tahr tahr_cli)
target_compile_definitions(tahr_binding PRIVATE TAHR_VERSION="${PROJECT_VERSION}")
target_compile_options(tahr_binding PRIVATE -O0)
set_source_files_properties(binding/ops.cpp binding/trees.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(tahr_binding PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# nanobind's own sources aren't this project's to lint.
if(TARGET nanobind-static-abi3)
  set_target_properties(nanobind-static-abi3 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
get_target_property(suffix tahr_binding SUFFIX)
set(core ${package}/_core${suffix})

file(GLOB_RECURSE python_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     tahr/*.py tahr/*.pyi tahr/py.typed keras_tahr/*.py)
set(copies)
foreach(source ${python_sources})
  set(copy ${CMAKE_CURRENT_BINARY_DIR}/${source})
  add_custom_command(OUTPUT ${copy} DEPENDS ${source} COMMENT "Copying ${source}"
                     COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${copy})
  list(APPEND copies ${copy})
endforeach()

add_custom_command(OUTPUT ${core} DEPENDS tahr_binding tahr bundle.py ${package}/__init__.py
                   COMMENT "Bundling the libraries" COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/bundle.py
                   $<TARGET_FILE:tahr_binding> ${package})
file(GLOB_RECURSE described ${PROJECT_SOURCE_DIR}/tahr/nn/*.h ${PROJECT_SOURCE_DIR}/tahr/train/*.h)
add_custom_command(OUTPUT ${package}/descriptions.json DEPENDS describe.py ${described} ${package}/__init__.py
                   COMMENT "Collecting the descriptions" COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/describe.py
                   ${PROJECT_SOURCE_DIR} ${package}/descriptions.json)
add_custom_command(OUTPUT ${package}/layers.pyi DEPENDS ${core} ${copies} ${package}/descriptions.json
                   COMMENT "Writing the type stubs" COMMAND ${Python_EXECUTABLE} -m tahr._stubs)
add_custom_command(OUTPUT ${package}/licences/README.txt DEPENDS ${core} licences.py
                   COMMENT "Copying the licences" COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/licences.py
                   $<TARGET_FILE:tahr_binding> ${package} $<$<BOOL:${SKBUILD}>:--strict> COMMAND_EXPAND_LISTS)
add_custom_target(tahr_python ALL DEPENDS ${package}/layers.pyi ${package}/licences/README.txt)

if(SKBUILD)
  install(DIRECTORY ${package} ${CMAKE_CURRENT_BINARY_DIR}/keras_tahr DESTINATION . COMPONENT python
          PATTERN __pycache__ EXCLUDE)
endif()
