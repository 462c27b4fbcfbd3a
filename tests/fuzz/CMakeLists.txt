# A project of its own, which ./dev fuzz builds with clang.

cmake_minimum_required(VERSION 3.21)
project(weft_fuzz LANGUAGES CXX)

cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../..")
add_subdirectory("${root}" weft)
foreach(library nlohmann_json miniz protozero)
  weft_require(${library})
endforeach()
link_libraries(weft::weft nlohmann_json::nlohmann_json miniz::miniz protozero::protozero)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize=vptr,function -fno-sanitize-recover=all)
set(instrumented -O1 -g1 -D_GLIBCXX_ASSERTIONS ${sanitizers} -fsanitize=fuzzer-no-link)
add_link_options(${sanitizers})

# One object for each implementation file that matches, so that a fix rebuilds little.
function(weft_add_objects name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FILES;FLAGS")
  list(TRANSFORM arg_FILES PREPEND "${root}/include/weft/")
  file(GLOB files CONFIGURE_DEPENDS ${arg_FILES})
  list(FILTER files EXCLUDE REGEX "/(implementation|executor)\\.ipp$")
  set_source_files_properties(${files} PROPERTIES LANGUAGE CXX)
  add_library(${name} OBJECT ${files})
  target_compile_options(${name} PRIVATE ${arg_FLAGS} -Wno-pragma-once-outside-header)
  target_precompile_headers(${name} PRIVATE <algorithm> <filesystem> <functional> <map> <weft/graph/operation.hpp>)
endfunction()

weft_add_objects(graphs FLAGS ${instrumented} FILES graph/*.ipp graph/json/*.ipp graph/operations/*.ipp
                 graph/executor/lowering.ipp graph/passes/constants.ipp graph/passes/infer_shapes.ipp graph/passes/walk.ipp)
weft_add_objects(importer FLAGS ${instrumented} FILES onnx/*.ipp onnx/lowerings/*.ipp)
# Loading runs kernels only on a few small constants, and instrumenting them would take minutes.
weft_add_objects(kernels FLAGS -O0 FILES graph/kernels/*.ipp)

add_library(harness OBJECT harness.cpp mutators.cpp)
target_compile_options(harness PRIVATE -O1)
target_link_options(harness INTERFACE -fsanitize=fuzzer LINKER:--wrap=mmap,--wrap=munmap,--wrap=madvise)

# Of two copies of an inline function the linker keeps the first, so the kernels come last.
set(libraries_json graphs kernels)
set(libraries_onnx graphs importer kernels)
foreach(target npy npz safetensors json onnx)
  add_executable(${target} ${target}.cpp)
  target_compile_options(${target} PRIVATE ${instrumented})
  target_link_libraries(${target} PRIVATE ${libraries_${target}} harness)
endforeach()

add_executable(json_seeds json_seeds.cpp)
target_link_libraries(json_seeds PRIVATE ${libraries_onnx})
