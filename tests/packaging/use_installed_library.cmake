# Installs the build at WEFT_BINARY_DIR, then runs its command and builds compiled_consumer/, which gets only xsimd.

cmake_minimum_required(VERSION 3.21)

function(run)
  execute_process(COMMAND ${ARGV} WORKING_DIRECTORY "${SCRATCH}" OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE "${SCRATCH}")
file(MAKE_DIRECTORY "${SCRATCH}")
run("${CMAKE_COMMAND}" --install "${WEFT_BINARY_DIR}" --prefix "${SCRATCH}/staging")
file(RENAME "${SCRATCH}/staging" "${SCRATCH}/prefix")
run("${SCRATCH}/prefix/bin/weft" --version)
run("${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_LIST_DIR}/compiled_consumer" -B build -G "${GENERATOR}" --no-warn-unused-cli
    "-DCMAKE_CXX_COMPILER=${COMPILER}" "-DCMAKE_PREFIX_PATH=${SCRATCH}/prefix" "-Dxsimd_DIR=${XSIMD_DIR}")
run("${CMAKE_COMMAND}" --build build)
run("${SCRATCH}/build/consumer")
