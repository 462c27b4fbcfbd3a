# Installs the build at WEFT_BINARY_DIR, then runs its command and builds compiled_consumer/, which gets only xsimd.

cmake_minimum_required(VERSION 3.21)
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

install_and_move("${WEFT_BINARY_DIR}")
include("${scratch}/prefix/share/cmake/weft/weftConfigVersion.cmake")
run(prefix/bin/weft --version)
if(NOT output STREQUAL "weft ${PACKAGE_VERSION}")
  message(FATAL_ERROR "The package has the version ${PACKAGE_VERSION}, but the command is ${output}")
endif()

configure("${CMAKE_CURRENT_LIST_DIR}/compiled_consumer" build "-DCMAKE_PREFIX_PATH=${scratch}/prefix"
          "-Dxsimd_DIR=${XSIMD_DIR}")
run("${CMAKE_COMMAND}" --build build)
run(build/consumer)
use_pkg_config(weft-compiled "${CMAKE_CURRENT_LIST_DIR}/../compiled/implementation.cpp" "${XSIMD_DIR}/../../..")
file(REMOVE_RECURSE "${scratch}")
