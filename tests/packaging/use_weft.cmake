# Builds and runs consumer/ against a copy of weft that it reaches by ROUTE. Where it has nlohmann/json, it is the
# ResNet-18 example, on the files in MODEL.

cmake_minimum_required(VERSION 3.21)
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

# The copy has no tests, examples or benchmarks, so a route that reached for them would fail.
file(COPY "${WEFT_SOURCE_DIR}/CMakeLists.txt" "${WEFT_SOURCE_DIR}/cmake" "${WEFT_SOURCE_DIR}/include"
     DESTINATION "${scratch}/weft")
file(COPY "${WEFT_SOURCE_DIR}/tools/gdb" DESTINATION "${scratch}/weft/tools")
file(COPY "${CMAKE_CURRENT_LIST_DIR}/consumer/" "${WEFT_SOURCE_DIR}/examples/resnet18.hpp"
     DESTINATION "${scratch}/consumer")

set(without_json -DCMAKE_DISABLE_FIND_PACKAGE_nlohmann_json=ON)
set(with_json "-Dnlohmann_json_DIR=${JSON_DIR}" -DWITH_JSON=ON)
set(fetched_xsimd -DCMAKE_DISABLE_FIND_PACKAGE_xsimd=ON "-DFETCHCONTENT_SOURCE_DIR_XSIMD=${XSIMD_PREFIX}")
set(found_xsimd "-Dxsimd_DIR=${XSIMD_DIR}" "-DFETCHCONTENT_SOURCE_DIR_XSIMD=${XSIMD_PREFIX}")

if(ROUTE STREQUAL "find_package")
  configure(weft weft-build -DBUILD_TESTING=OFF ${without_json} ${found_xsimd})
  install_and_move(weft-build)
  file(REMOVE_RECURSE "${scratch}/weft" "${scratch}/weft-build")
  set(options "-DCMAKE_PREFIX_PATH=${scratch}/prefix" ${found_xsimd} ${with_json})
elseif(ROUTE STREQUAL "cpack")
  # This package holds xsimd. use_installed_library.cmake tries pkg-config on one that does not.
  configure(weft weft-build -DBUILD_TESTING=OFF ${without_json} ${fetched_xsimd})
  run("${CMAKE_CPACK_COMMAND}" --config weft-build/CPackConfig.cmake -B .)
  file(ARCHIVE_EXTRACT INPUT "${scratch}/weft-${VERSION}.tar.gz" DESTINATION "${scratch}")
  file(RENAME "${scratch}/weft-${VERSION}" "${scratch}/prefix")
  file(REMOVE_RECURSE "${scratch}/weft" "${scratch}/weft-build" "${scratch}/_CPack_Packages")
  use_pkg_config(weft consumer/main.cpp)
  set(options "-DCMAKE_PREFIX_PATH=${scratch}/prefix" -DCMAKE_DISABLE_FIND_PACKAGE_xsimd=ON)
  configure(consumer build-without-json ${options} ${without_json})
  list(APPEND options ${with_json})
elseif(ROUTE STREQUAL "add_subdirectory")
  set(options "-DWEFT_FOLDER=${scratch}/weft" ${found_xsimd} ${without_json})
elseif(ROUTE STREQUAL "fetch_content")
  run(git init --quiet --initial-branch=main weft)
  run(git -C weft add .)
  run(git -C weft -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit --quiet -m weft)
  set(options "-DWEFT_GIT_URL=file://${scratch}/weft" ${fetched_xsimd} ${with_json})
endif()

if(NOT JSON_DIR)  # The outer build fetched it, so it has no package to find.
  list(APPEND options ${without_json} -DWITH_JSON=OFF)
endif()
configure(consumer build ${options})
run("${CMAKE_COMMAND}" --build build)
if(without_json IN_LIST options)
  run(build/consumer ${VERSION})
else()
  run(build/consumer "${MODEL}/model.safetensors" "${MODEL}/reference.safetensors")
endif()
file(REMOVE_RECURSE "${scratch}")
