# The headers and tables that follow from the declarations of ops and primitives. They are written when the project is
# configured, so that tools find them, and again before each build.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

set(TAHR_DECLARED ${PROJECT_BINARY_DIR}/declared)
set(declare ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/cmake/declare.py ${PROJECT_SOURCE_DIR} ${TAHR_DECLARED})
execute_process(COMMAND ${declare} COMMAND_ERROR_IS_FATAL ANY)
file(GLOB_RECURSE declared_files ${TAHR_DECLARED}/*)
add_custom_target(tahr_declarations COMMAND ${declare} BYPRODUCTS ${declared_files} COMMENT "Reading the declarations")
