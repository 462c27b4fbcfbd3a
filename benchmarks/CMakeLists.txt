# One executable for each family of rows, made of the files in libraries/. ./dev bench builds and runs them.

find_package(benchmark CONFIG REQUIRED)
find_package(Eigen3 5 CONFIG QUIET)
find_package(xsimd CONFIG QUIET)
find_package(xtensor 0.27 CONFIG QUIET)
find_package(dnnl CONFIG QUIET)
find_package(onnxruntime CONFIG QUIET)

set(WEFT_BENCH_MARCH "" CACHE STRING "The -march of the benchmarks, if not native")
set(WEFT_BENCH_PEERS_FROM "" CACHE PATH "Another build's benchmarks folder, whose objects of the peers are linked")
if(WEFT_BENCH_MARCH)
  set(WEFT_NATIVE_FLAG -march=${WEFT_BENCH_MARCH})
endif()

add_library(bench_options INTERFACE)
target_include_directories(bench_options INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(bench_options INTERFACE -O2 $<$<NOT:$<BOOL:$<TARGET_PROPERTY:WEFT_NO_MARCH>>>:${WEFT_NATIVE_FLAG}>)
target_compile_definitions(bench_options INTERFACE NDEBUG)
target_link_libraries(bench_options INTERFACE weft_warnings)

# conda-forge's libraries need the newer libstdc++ and libgomp beside them, which the run-time search path finds. So
# the linker must not hold them to the compiler's copies, and OpenMP is a flag rather than the path of a library.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(bench_options INTERFACE LINKER:--allow-shlib-undefined)
  target_compile_options(bench_options INTERFACE $<$<BOOL:${OpenMP_CXX_FOUND}>:${OpenMP_CXX_FLAGS}>)
  target_link_options(bench_options INTERFACE $<$<BOOL:${OpenMP_CXX_FOUND}>:${OpenMP_CXX_FLAGS}>)
  if(WEFT_BENCH_PEERS_FROM AND NOT OpenMP_CXX_FOUND)
    target_link_libraries(bench_options INTERFACE gomp) # for the peers' objects, which g++ compiled
  endif()
else()
  target_link_libraries(bench_options INTERFACE weft_openmp_if_present)
endif()

add_subdirectory(accuracy)
add_subdirectory(compile_time)

add_library(bench_rows STATIC rows.cpp operator_rows.cpp)
target_link_libraries(bench_rows PUBLIC bench_options)

add_executable(bench_list harness/list_rows.cpp)
target_link_libraries(bench_list PRIVATE bench_rows)

add_library(bench_harness STATIC
  harness/cold.cpp harness/compare.cpp harness/limits.cpp harness/problem.cpp harness/registry.cpp harness/run_rows.cpp
  harness/timing.cpp)
target_link_libraries(bench_harness PUBLIC bench_rows PRIVATE benchmark::benchmark)
set_source_files_properties(harness/limits.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

# The harness with no library, which times only the hardware's limits.
add_executable(bench_limits harness/registry.cpp)
target_link_libraries(bench_limits PRIVATE bench_harness)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_library(bench_avx2_only MODULE harness/avx2_only.cpp)
  target_link_libraries(bench_avx2_only PRIVATE weft_warnings)
  target_link_options(bench_avx2_only PRIVATE LINKER:-z,initfirst)  # some libraries choose their kernels as they load
endif()

set(operations elementwise reduction layout matmul conv pool)
set(operator_families activation cmath types movement statistics)
foreach(family IN LISTS operations operator_families ITEMS formulas debug model)
  add_executable(bench_${family} libraries/weft/${family}.cpp)
  target_link_libraries(bench_${family} PRIVATE bench_harness weft::weft)
endforeach()
target_link_libraries(bench_model PRIVATE weft::io)
target_include_directories(bench_model PRIVATE "${PROJECT_SOURCE_DIR}/examples")

add_executable(bench_resnet18_program resnet18_program.cpp)
target_link_libraries(bench_resnet18_program PRIVATE bench_options weft::io)
target_include_directories(bench_resnet18_program PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_link_options(bench_resnet18_program PRIVATE -s)

if(TARGET weft::compiled)
  add_executable(bench_compiled_model libraries/weft/compiled_model.cpp)
  target_link_libraries(bench_compiled_model PRIVATE bench_harness weft::compiled weft::io)
  target_include_directories(bench_compiled_model PRIVATE "${PROJECT_SOURCE_DIR}/examples")
  set_target_properties(bench_compiled_model PROPERTIES WEFT_NO_MARCH ON)

  add_executable(bench_graph_size graph_size.cpp)
  target_link_libraries(bench_graph_size PRIVATE bench_options weft::compiled)
endif()

# Adds libraries/FOLDER/FAMILY.cpp to each family's executable; operators.cpp goes into all the operator families, and
# operations.cpp into all those of the main table. A peer that is not installed is written down instead, for the report.
set(missing_peers "${CMAKE_CURRENT_BINARY_DIR}/missing_peers.txt")
file(WRITE "${missing_peers}" "")
add_custom_target(bench_peers)
function(weft_add_peer folder)
  cmake_parse_arguments(peer "" "NAME;NEEDS" "FAMILIES;OPTIONS" ${ARGN})
  if(NOT TARGET ${peer_NEEDS})
    message(WARNING "${peer_NAME} was not found, so the benchmarks will run without it")
    file(APPEND "${missing_peers}" "${peer_NAME}\n")
    return()
  endif()
  foreach(family IN LISTS peer_FAMILIES)
    set(part bench_${folder}_${family})
    if(WEFT_BENCH_PEERS_FROM)
      file(READ "${WEFT_BENCH_PEERS_FROM}/${part}.txt" objects)
      add_library(${part} INTERFACE)
      target_sources(${part} INTERFACE ${objects})
      target_link_libraries(${part} INTERFACE ${peer_NEEDS})
    else()
      add_library(${part} OBJECT libraries/${folder}/${family}.cpp)
      target_link_libraries(${part} PRIVATE bench_options ${peer_NEEDS})
      # Source options come last on the command line, so they can override -O2.
      set_source_files_properties(libraries/${folder}/${family}.cpp PROPERTIES COMPILE_OPTIONS "${peer_OPTIONS}")
      file(GENERATE OUTPUT ${part}.txt CONTENT "$<TARGET_OBJECTS:${part}>")
      add_dependencies(bench_peers ${part})
    endif()
    set(users ${family})
    if(family STREQUAL "operators")
      set(users ${operator_families})
    elseif(family STREQUAL "operations")
      set(users ${operations} activation movement statistics)
    elseif(family STREQUAL "model" AND TARGET bench_compiled_model)
      list(APPEND users compiled_model)
    endif()
    foreach(user IN LISTS users)
      target_link_libraries(bench_${user} PRIVATE ${part})
    endforeach()
  endforeach()
endfunction()

# g++ 12 takes the deliberately undefined vectors in its own AVX-512 header for mistakes.
set(template_peer_options -O3)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND template_peer_options -Wno-maybe-uninitialized -Wno-uninitialized)
endif()
weft_add_peer(eigen NAME Eigen NEEDS Eigen3::Eigen FAMILIES ${operations} operators formulas debug model OPTIONS ${template_peer_options})
set_source_files_properties(libraries/weft/debug.cpp libraries/eigen/debug.cpp PROPERTIES COMPILE_OPTIONS "-O0;-UNDEBUG")

if(TARGET xtensor AND TARGET xtensor::use_xsimd)
  add_library(bench_xtensor INTERFACE)
  target_link_libraries(bench_xtensor INTERFACE xtensor xtensor::use_xsimd)
endif()
weft_add_peer(xtensor NAME xtensor NEEDS bench_xtensor FAMILIES formulas operations OPTIONS ${template_peer_options})

if(TARGET DNNL::dnnl)
  add_library(bench_onednn STATIC libraries/onednn/primitives.cpp)
  target_link_libraries(bench_onednn PUBLIC DNNL::dnnl PRIVATE bench_options)
endif()
weft_add_peer(onednn NAME oneDNN NEEDS bench_onednn FAMILIES ${operations} operators)

weft_add_peer(c NAME C NEEDS bench_options FAMILIES operators OPTIONS "-O3;-fno-math-errno")

# PyTorch's own CMake package would bring its flags, and its whole environment onto the search path.
set(WEFT_TORCH_DIR "" CACHE PATH "The folder that holds PyTorch's include and lib")
find_path(WEFT_TORCH_INCLUDE_DIR ATen/ops/sin.h HINTS "${WEFT_TORCH_DIR}/include")
find_library(WEFT_TORCH_LIBRARY torch_cpu HINTS "${WEFT_TORCH_DIR}/lib")
find_library(WEFT_C10_LIBRARY c10 HINTS "${WEFT_TORCH_DIR}/lib")
if(WEFT_TORCH_INCLUDE_DIR AND WEFT_TORCH_LIBRARY AND WEFT_C10_LIBRARY)
  add_library(bench_aten INTERFACE IMPORTED)
  target_include_directories(bench_aten INTERFACE "${WEFT_TORCH_INCLUDE_DIR}")
  target_link_libraries(bench_aten INTERFACE "${WEFT_TORCH_LIBRARY}" "${WEFT_C10_LIBRARY}")
endif()
weft_add_peer(pytorch NAME PyTorch NEEDS bench_aten FAMILIES operators operations)

if(TARGET onnxruntime::onnxruntime)
  # conda-forge puts the headers below the folder that its package names.
  find_path(WEFT_ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
  target_include_directories(onnxruntime::onnxruntime INTERFACE "${WEFT_ONNXRUNTIME_INCLUDE_DIR}")
endif()
weft_add_peer(onnxruntime NAME "ONNX Runtime" NEEDS onnxruntime::onnxruntime FAMILIES operations model
              OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>) # g++ 12 misreads copies of a variant

add_subdirectory(random)
