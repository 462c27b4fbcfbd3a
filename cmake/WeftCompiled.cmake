# weft::compiled: the graph tier once, and the kernels once for each instruction set. src/compiled/ picks at run time.

if(NOT CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  message(FATAL_ERROR "weft::compiled needs an ELF platform, such as Linux; elsewhere define WEFT_IMPLEMENTATION")
endif()
weft_require(nlohmann_json)
weft_require(protozero)
# Joining a copy's objects takes GNU ld. Any linker can link the result.
cmake_path(GET CMAKE_LINKER PARENT_PATH weft_binutils)
find_program(WEFT_GNU_LINKER NAMES ${_CMAKE_TOOLCHAIN_PREFIX}ld.bfd ${_CMAKE_TOOLCHAIN_PREFIX}ld HINTS "${weft_binutils}"
             REQUIRED)

set(weft_sources "${PROJECT_SOURCE_DIR}/src/compiled")

# What every part of the library is compiled with. It is optimised in any build type.
add_library(weft_compiled_options INTERFACE)
target_compile_definitions(weft_compiled_options INTERFACE WEFT_COMPILED)
target_compile_options(weft_compiled_options INTERFACE -O2 -fvisibility-inlines-hidden ${WEFT_LIBRARY_WARNINGS})
target_link_libraries(weft_compiled_options INTERFACE weft::weft $<TARGET_NAME_IF_EXISTS:weft_warnings>)

# Sets `result` to the implementation files that the glob patterns match, as they are included.
function(weft_implementation_files result)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/include/weft/" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include" ${patterns})
  list(FILTER files EXCLUDE REGEX "/implementation\\.ipp$|^weft/graph/backend\\.ipp$")
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Appends to the list `units` one source file, which includes those of `files` that match `pattern`. Takes them out of
# `files`.
function(weft_take_unit units name files pattern)
  set(taken ${${files}})
  list(FILTER taken INCLUDE REGEX "${pattern}")
  if(NOT taken)
    return()
  endif()
  list(REMOVE_ITEM ${files} ${taken})
  list(TRANSFORM taken REPLACE "(.+)" "#include <\\1>\n")
  string(JOIN "" content ${taken})
  set(unit "${PROJECT_BINARY_DIR}/compiled/${name}.cpp")
  file(CONFIGURE OUTPUT "${unit}" CONTENT "${content}")
  set(${units} ${${units}} "${unit}" PARENT_SCOPE)
  set(${files} ${${files}} PARENT_SCOPE)
endfunction()

weft_implementation_files(weft_files graph/*.ipp onnx/*.ipp quant/*.ipp)
list(REMOVE_ITEM weft_files weft/graph/kernels/integer_products.ipp)
set(weft_step_units "${weft_sources}/step_table.cpp")
weft_take_unit(weft_step_units elementwise_steps weft_files "^weft/graph/kernels/.*_steps\\.ipp$")
weft_take_unit(weft_step_units kernel_steps weft_files "^weft/graph/kernels/")
set(weft_portable_units "")
foreach(folder graph/operations graph/passes graph/json graph onnx quant)
  string(REPLACE "/" "_" name ${folder})
  weft_take_unit(weft_portable_units ${name} weft_files "^weft/${folder}/")
endforeach()

set(weft_choosers processor.cpp choose_kernels.cpp choose_steps.cpp)
list(TRANSFORM weft_choosers PREPEND "${weft_sources}/")
add_library(weft_compiled STATIC ${weft_portable_units} ${weft_choosers})
add_library(weft::compiled ALIAS weft_compiled)
set_target_properties(weft_compiled PROPERTIES EXPORT_NAME compiled POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(weft_compiled INTERFACE WEFT_COMPILED)
target_link_libraries(weft_compiled PUBLIC weft::weft)
foreach(library weft_compiled_options nlohmann_json::nlohmann_json protozero::protozero)
  target_link_libraries(weft_compiled PRIVATE $<BUILD_INTERFACE:${library}>)
endforeach()

# Adds the sources, compiled with `flags`, as one object whose only function table is weft_PART_SET.
function(weft_add_copy part set flags)
  set(entry weft_${part}_${set})
  add_library(${entry} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(${entry} PRIVATE weft_compiled_options)
  target_compile_definitions(${entry} PRIVATE WEFT_ENTRY=${entry})
  # objcopy can make neither a unique symbol local, nor one in the compiler's own intermediate code.
  target_compile_options(${entry} PRIVATE ${flags} -fno-lto $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  set_target_properties(${entry} PROPERTIES POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)

  set(object "${PROJECT_BINARY_DIR}/compiled/${entry}$<$<BOOL:$<CONFIG>>:.$<CONFIG>>.o")
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/LocalizeObjects.cmake")
  add_custom_command(
    OUTPUT "${object}"
    COMMAND "${CMAKE_COMMAND}" "-DOBJECTS=$<TARGET_OBJECTS:${entry}>" "-DOUTPUT=${object}" -DENTRY=${entry}
            "-DLINKER=${WEFT_GNU_LINKER}" "-DNM=${CMAKE_NM}" "-DOBJCOPY=${CMAKE_OBJCOPY}" -P "${script}"
    DEPENDS ${entry} "$<TARGET_OBJECTS:${entry}>" "${script}"
    VERBATIM)
  target_sources(weft_compiled PRIVATE "${object}")
endfunction()

function(weft_add_instruction_set set flags)
  weft_add_copy(kernels ${set} "${flags}" "${weft_sources}/kernel_tables.cpp")
  weft_add_copy(steps ${set} "${flags}" ${weft_step_units})
  weft_add_copy(dots ${set} "${flags}" "${weft_sources}/dot_table.cpp")
endfunction()

function(weft_add_only_copy flags)
  set_source_files_properties(${weft_choosers} PROPERTIES COMPILE_DEFINITIONS WEFT_ONE_COPY)
  weft_add_instruction_set(only "${flags}")
endfunction()

if(WEFT_TEST_SUITE STREQUAL "lean")
  weft_add_only_copy(${WEFT_TEST_ISA_FLAG})
  set_source_files_properties(${weft_portable_units} PROPERTIES COMPILE_OPTIONS -O0)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  weft_add_only_copy("$<$<BOOL:${WEFT_COMPILED_NATIVE}>:-mcpu=native>")
elseif(WEFT_COMPILED_NATIVE)
  weft_add_only_copy(-march=native)
else()
  # src/compiled/processor.cpp tests for exactly these.
  set(weft_avx2 -march=x86-64 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  set(weft_avx512 ${weft_avx2} -mavx512f -mavx512bw -mavx512cd -mavx512dq -mavx512vl)
  weft_add_instruction_set(sse2 -march=x86-64)
  weft_add_instruction_set(avx2 "${weft_avx2}")
  weft_add_instruction_set(avx512 "${weft_avx512}")
  weft_add_copy(dots avx2_vnni "${weft_avx2};-mavxvnni" "${weft_sources}/dot_table.cpp")
  weft_add_copy(dots avx512_vnni "${weft_avx512};-mavx512vnni" "${weft_sources}/dot_table.cpp")
  weft_add_copy(dots avx512_bf16 "${weft_avx512};-mavx512vnni;-mavx512bf16" "${weft_sources}/dot_table.cpp")
endif()
