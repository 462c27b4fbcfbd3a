# The tests that link weft::compiled, which is built once for them all.

if(WEFT_TEST_SANITIZE)
  target_compile_options(weft_compiled_options INTERFACE ${sanitizers})
  target_link_options(weft_compiled INTERFACE "$<BUILD_INTERFACE:${sanitizers}>")
endif()

foreach(folder graph onnx quant)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*_test.cpp")
  weft_add_tests(${variant}.${folder} SOURCES ${sources} LIBRARIES ${variant}.main weft::compiled)
endforeach()

weft_add_test_program(${variant}.cli SOURCES cli/command_test.cpp LIBRARIES ${variant}.main weft::compiled)
target_compile_definitions(${variant}.cli PRIVATE "WEFT_COMMAND=\"$<TARGET_FILE:weft_command>\"")
add_dependencies(${variant}.cli weft_command)
if(WEFT_TEST_SANITIZE)
  return()
endif()

# Only so that clang-tidy sees them; ./dev fuzz builds them.
file(GLOB sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(fuzz_sources PRIVATE weft::io weft::npz protozero::protozero weft_warnings)

weft_add_test_program(compiled.run SOURCES compiled/compiled_test.cpp main.cpp
                      LIBRARIES weft::compiled doctest::doctest weft_warnings weft_openmp_if_present)
target_include_directories(compiled.run PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(compiled.run PROPERTIES FIXTURES_SETUP compiled_program)

add_test(NAME compiled.symbols
         COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DREADELF=${CMAKE_READELF}"
                 "-DLIBRARY=$<TARGET_FILE:weft_compiled>" -P "${PROJECT_SOURCE_DIR}/cmake/ExpectLocalSymbols.cmake")
set_tests_properties(compiled.symbols PROPERTIES FIXTURES_REQUIRED compiled_program)

if(WEFT_TEST_SUITE STREQUAL "lean")
  return()
endif()

weft_add_test_program(compiled.implementation SOURCES compiled/implementation.cpp
                      LIBRARIES weft::io protozero::protozero weft_warnings)
target_compile_options(compiled.implementation PRIVATE -O0)

if(WEFT_INSTALL)
  add_test(NAME compiled.installed
           COMMAND "${CMAKE_COMMAND}" "-DWEFT_BINARY_DIR=${PROJECT_BINARY_DIR}" "-DXSIMD_DIR=${xsimd_DIR}"
                   "-DCOMPILER=${CMAKE_CXX_COMPILER}"
                   "-DGENERATOR=${CMAKE_GENERATOR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/packaging/use_installed_library.cmake")
  set_tests_properties(compiled.installed PROPERTIES FIXTURES_REQUIRED compiled_program)
  add_dependencies(compiled.run weft_command)
endif()

if(WEFT_COMPILED_NATIVE OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()

function(weft_add_processor_test name environment)
  add_test(NAME compiled.${name} COMMAND ${ARGN} $<TARGET_FILE:compiled.run>)
  set_tests_properties(compiled.${name} PROPERTIES ENVIRONMENT "${environment}" FIXTURES_REQUIRED compiled_program)
endfunction()

weft_add_processor_test(lowered_to_sse2 "WEFT_INSTRUCTION_SET=sse2;WEFT_EXPECTED_SET=sse2")
foreach(set avx2 avx2_vnni avx512 avx512_vnni)
  weft_add_processor_test(lowered_to_${set} WEFT_INSTRUCTION_SET=${set})
endforeach()

find_program(WEFT_QEMU qemu-x86_64)
if(WEFT_QEMU)
  # The first 64-bit Opteron has nothing past SSE2. A setting cannot raise the choice.
  weft_add_processor_test(qemu_sse2 "WEFT_INSTRUCTION_SET=avx512;WEFT_EXPECTED_SET=sse2" "${WEFT_QEMU}" -cpu
                          Opteron_G1,-pni)
  weft_add_processor_test(qemu_avx2 WEFT_EXPECTED_SET=avx2 "${WEFT_QEMU}" -cpu Haswell-noTSX)
endif()
