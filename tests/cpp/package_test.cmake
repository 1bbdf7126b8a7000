# Installs the build in BUILD, then builds the example against that and runs it on DATA.

set(scratch ${BUILD}/package_test)
file(REMOVE_RECURSE ${scratch})

function(run)
  execute_process(COMMAND ${ARGV} OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE
                  COMMAND_ERROR_IS_FATAL ANY)
  set(output ${output} PARENT_SCOPE)
endfunction()

run(${CMAKE_COMMAND} --install ${BUILD} --component development --prefix ${scratch}/first)
file(RENAME ${scratch}/first ${scratch}/moved)
run(${CMAKE_COMMAND} -S ${EXAMPLE} -B ${scratch}/example -G ${GENERATOR}
    -DCMAKE_MAKE_PROGRAM=${MAKE_PROGRAM} -DCMAKE_CXX_COMPILER=${COMPILER}
    -DCMAKE_PREFIX_PATH=${scratch}/moved)
run(${CMAKE_COMMAND} --build ${scratch}/example)
run(${scratch}/example/column_mean ${DATA} flag)
if(NOT output MATCHES "^50000 rows, mean 0.33334\n")
  message(FATAL_ERROR "The example printed: ${output}")
endif()
file(REMOVE_RECURSE ${scratch})
