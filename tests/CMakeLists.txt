# whole: everything.
# lean: each test of the library's code once. Only the kernels, of which there is one copy, are optimised.
# kernels: the folders that depend most on the instruction set.
# platform: platforms/, which needs no POSIX and no exceptions.
set(WEFT_TEST_SUITE whole CACHE STRING "Which tests to build: whole, lean, kernels or platform")
option(WEFT_TEST_SANITIZE "Run every test under ASan and UBSan" OFF)
option(WEFT_TEST_UNITY "Compile the tests of a folder together" OFF)

weft_require(doctest)
include(../cmake/WeftTesting.cmake)

set(flags -O1 -UNDEBUG ${WEFT_TEST_ISA_FLAG})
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

if(WEFT_TEST_SUITE STREQUAL "platform")
  add_subdirectory(platforms)
  return()
endif()

set(kernel_folders simd kernels eval)
if(WEFT_TEST_SUITE STREQUAL "kernels")
  weft_add_test_variant(${variant} FLAGS ${flags} FOLDERS ${kernel_folders})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")  # which CI runs only here, and whose reports are the longer
    weft_add_compile_fail_tests(compile_fail weft::io HEADERS weft/weft.hpp)
    add_subdirectory(pitfalls)
  endif()
  return()
endif()

set(folders core tensor ops rewrite io)
if(WEFT_TEST_SUITE STREQUAL "lean")
  weft_add_test_variant(optimised FLAGS ${flags} FOLDERS ${kernel_folders})
  list(TRANSFORM flags REPLACE -O1 -O0)
  target_compile_options(weft_command PRIVATE -O0)
else()
  list(APPEND folders ${kernel_folders})
endif()
weft_add_test_variant(${variant} FLAGS ${flags} FOLDERS ${folders})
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

weft_add_compile_fail_tests(compile_fail weft::io HEADERS weft/weft.hpp)
weft_add_mixed_isa_tests()
if(WEFT_TEST_SUITE STREQUAL "lean")
  return()
endif()

weft_add_test_variant(sanitized FLAGS ${flags} ${sanitizers} FOLDERS simd kernels FILES eval/lifetime_test.cpp)
add_subdirectory(packaging)
add_subdirectory(pitfalls)
add_subdirectory(conformance)

# Built only on request: by ./dev lint and by ./dev amalgamate --check.
file(GLOB sources CONFIGURE_DEPENDS platforms/*.cpp)
add_library(platforms_for_tidy OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(platforms_for_tidy PRIVATE ${variant}.options protozero::protozero)
weft_add_header_check(headers_compile_alone)
add_executable(single_header_demo EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/examples/demo.cpp")
weft_use_single_header(single_header_demo)
