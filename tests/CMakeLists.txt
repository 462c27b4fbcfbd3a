set(WEFT_TEST_ISA native CACHE STRING "The instruction set of the tests: native, sse2, avx2 or neon")
option(WEFT_TEST_SANITIZE "Run every test under ASan and UBSan" OFF)
option(WEFT_TEST_UNITY "Compile the tests of a folder together" OFF)

weft_require(doctest)
include(../cmake/WeftTesting.cmake)

set(flags_native ${WEFT_NATIVE_FLAG})
set(flags_sse2 -march=x86-64)
set(flags_avx2 -march=x86-64-v3)
set(flags_neon -march=armv8-a)
if(NOT DEFINED flags_${WEFT_TEST_ISA})
  message(FATAL_ERROR "WEFT_TEST_ISA is ${WEFT_TEST_ISA}; use native, sse2, avx2 or neon")
endif()
set(flags -O1 -UNDEBUG ${flags_${WEFT_TEST_ISA}})
set(sanitizers -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Instrumented kernels then compile in half the time. The warning is unreliable at -Og; the other variants have it.
  list(APPEND sanitizers -Og -fira-region=one -Wno-maybe-uninitialized)
endif()

set(variant ${WEFT_TEST_ISA})
if(WEFT_TEST_SANITIZE)
  set(variant sanitized)
  list(APPEND flags ${sanitizers})
endif()

if(NOT WEFT_TEST_ISA STREQUAL "native")
  weft_add_test_variant(${variant} FLAGS ${flags} FOLDERS simd kernels eval)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")  # which CI runs only here, and whose reports are the longer
    weft_add_compile_fail_tests()
  endif()
  return()
endif()

weft_add_test_variant(${variant} FLAGS ${flags} FOLDERS core simd kernels tensor ops rewrite eval io)
target_link_libraries(${variant}.options INTERFACE weft::npz)
foreach(name demo edges kmeans what_the_compiler_knows)
  weft_add_test_program(examples.${name} SOURCES "${PROJECT_SOURCE_DIR}/examples/${name}.cpp"
                        LIBRARIES ${variant}.options)
endforeach()
weft_add_documentation_tests(${variant} weft::compiled)
include(graph_tier.cmake)
add_subdirectory(blas)
if(WEFT_TEST_SANITIZE)
  return()
endif()

weft_add_test_variant(sanitized FLAGS ${flags} ${sanitizers} FOLDERS simd kernels FILES eval/lifetime_test.cpp)
weft_add_compile_fail_tests()
weft_add_mixed_isa_tests()
add_subdirectory(packaging)
add_subdirectory(conformance)

# Built only on request: by ./dev lint and by ./dev amalgamate --check.
weft_add_header_check(headers_compile_alone)
add_executable(single_header_demo EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/examples/demo.cpp")
weft_use_single_header(single_header_demo)
