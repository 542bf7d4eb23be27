# Installs the build at BUILD and moves it. Then builds and runs the outside project in this folder against it.
set(work ${BUILD}/package-test)
file(REMOVE_RECURSE ${work})
execute_process(COMMAND ${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/first OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${work}/first ${work}/prefix)

execute_process(COMMAND ldd ${work}/prefix/bin/tahr OUTPUT_VARIABLE loaded COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "[^\n]*(=> ${work}/prefix/|lib(c|m|dl|rt|pthread|util|resolv)[.]so|linux-vdso|ld-linux)[^\n]*\n" "" outside "${loaded}")
if(outside)
  message(FATAL_ERROR "The moved command loads libraries from outside its prefix:\n${outside}")
endif()

execute_process(COMMAND ${CMAKE_COMMAND} -G Ninja -S ${CMAKE_CURRENT_LIST_DIR} -B ${work}/build
                        -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_PREFIX_PATH=${work}/prefix COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_COMMAND} --build ${work}/build COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${work}/build/outside COMMAND_ERROR_IS_FATAL ANY)
