# Builds and runs consumer/ against a copy of weft that it reaches by ROUTE.

cmake_minimum_required(VERSION 3.21)

function(run)
  execute_process(COMMAND ${ARGV} WORKING_DIRECTORY "${SCRATCH}" COMMAND_ECHO STDOUT COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(configure source build)
  run("${CMAKE_COMMAND}" -S "${source}" -B ${build} -G "${GENERATOR}" "-DCMAKE_CXX_COMPILER=${COMPILER}"
      --no-warn-unused-cli ${ARGN})
endfunction()

# The copy has no tests, examples or benchmarks, so a route that reached for them would fail.
file(REMOVE_RECURSE "${SCRATCH}")
file(COPY "${WEFT_SOURCE_DIR}/CMakeLists.txt" "${WEFT_SOURCE_DIR}/cmake" "${WEFT_SOURCE_DIR}/include"
     DESTINATION "${SCRATCH}/weft")

set(without_json -DCMAKE_DISABLE_FIND_PACKAGE_nlohmann_json=ON)
set(with_json ${without_json})
if(JSON_DIR)
  set(with_json "-Dnlohmann_json_DIR=${JSON_DIR}" -DEXPECT_IO=ON)
endif()
set(fetched_xsimd -DCMAKE_DISABLE_FIND_PACKAGE_xsimd=ON "-DFETCHCONTENT_SOURCE_DIR_XSIMD=${XSIMD_SOURCE_DIR}")
set(found_xsimd "-Dxsimd_DIR=${XSIMD_DIR}" "-DFETCHCONTENT_SOURCE_DIR_XSIMD=${XSIMD_SOURCE_DIR}")

function(install_weft)
  configure(weft weft-build -DBUILD_TESTING=OFF ${without_json} ${ARGN})
  run("${CMAKE_COMMAND}" --install weft-build --prefix "${SCRATCH}/staging")
  # The package must depend neither on its sources nor on where it was installed.
  file(REMOVE_RECURSE "${SCRATCH}/weft" "${SCRATCH}/weft-build")
  file(RENAME "${SCRATCH}/staging" "${SCRATCH}/prefix")
endfunction()

if(ROUTE STREQUAL "find_package")
  install_weft(${found_xsimd})
  set(options "-DCMAKE_PREFIX_PATH=${SCRATCH}/prefix" ${found_xsimd} ${with_json})
elseif(ROUTE STREQUAL "find_package_fetched_xsimd")
  install_weft(${fetched_xsimd})
  set(options "-DCMAKE_PREFIX_PATH=${SCRATCH}/prefix" -DCMAKE_DISABLE_FIND_PACKAGE_xsimd=ON ${without_json})
elseif(ROUTE STREQUAL "add_subdirectory")
  set(options "-DWEFT_FOLDER=${SCRATCH}/weft" ${found_xsimd} ${with_json})
elseif(ROUTE STREQUAL "fetch_content")
  run(git init --quiet --initial-branch=main weft)
  run(git -C weft add .)
  run(git -C weft -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit --quiet -m weft)
  set(options "-DWEFT_GIT_URL=file://${SCRATCH}/weft" ${fetched_xsimd} ${without_json})
endif()

configure("${CMAKE_CURRENT_LIST_DIR}/consumer" build ${options})
run("${CMAKE_COMMAND}" --build build)
run("${SCRATCH}/build/consumer")
