# Options for weft's own programs. None of them reaches a user of weft::weft.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_library(weft_warnings INTERFACE)
target_compile_options(weft_warnings INTERFACE -Wall -Wextra)
# A compiler's new warning must not stop a user who builds the command.
if(WEFT_BUILD_TESTS OR WEFT_BUILD_BENCHMARKS)
  target_compile_options(weft_warnings INTERFACE -Werror)
endif()
# The library must pass these too, though the programs that use it need not.
set(WEFT_LIBRARY_WARNINGS -Wconversion -Wshadow)

find_package(OpenMP QUIET COMPONENTS CXX)
add_library(weft_openmp_if_present INTERFACE)
target_link_libraries(weft_openmp_if_present INTERFACE $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(WEFT_NATIVE_FLAG -mcpu=native)
else()
  set(WEFT_NATIVE_FLAG -march=native)
endif()

if(WEFT_BUILD_TESTS)
  set(WEFT_TEST_ISA native CACHE STRING "The instruction set of the tests")
  set(flag_native ${WEFT_NATIVE_FLAG})
  set(flag_sse2 -march=x86-64)
  set(flag_avx2 -march=x86-64-v3)
  set(flag_avx512 -march=x86-64-v4)
  set(flag_neon -march=armv8-a)
  set(flag_wasm_simd128 -msimd128)
  set(flag_wasm_scalar -mno-simd128)
  if(NOT DEFINED flag_${WEFT_TEST_ISA})
    message(FATAL_ERROR "WEFT_TEST_ISA is ${WEFT_TEST_ISA}; use native, sse2, avx2, avx512, neon, wasm_simd128 or "
                        "wasm_scalar")
  endif()
  set(WEFT_TEST_ISA_FLAG ${flag_${WEFT_TEST_ISA}})
endif()
