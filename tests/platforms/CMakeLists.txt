# What ./dev matrix builds for other systems and unusual flags. It picks among these by name.

weft_require(protozero)
# Only its header is needed, so this machine's copy serves any target.
find_path(WEFT_MINIZ_INCLUDE_DIR miniz.h PATH_SUFFIXES miniz REQUIRED)

add_library(platform.options INTERFACE)
target_compile_options(platform.options INTERFACE ${flags})
target_include_directories(platform.options INTERFACE ..)
target_include_directories(platform.options SYSTEM INTERFACE "${WEFT_MINIZ_INCLUDE_DIR}")
if(CMAKE_CXX_FLAGS MATCHES -fno-exceptions)
  target_compile_definitions(platform.options INTERFACE DOCTEST_CONFIG_NO_EXCEPTIONS_BUT_WITH_ALL_ASSERTS)
endif()
target_link_libraries(platform.options INTERFACE weft::io protozero::protozero doctest::doctest weft_warnings)

add_library(platform.main OBJECT ../main.cpp)
target_link_libraries(platform.main PUBLIC platform.options)
set_property(SOURCE ../main.cpp PROPERTY COMPILE_OPTIONS -O0)

set(every_header "${CMAKE_CURRENT_BINARY_DIR}/every_header.cpp")
file(CONFIGURE OUTPUT "${every_header}" CONTENT "#define WEFT_IMPLEMENTATION\n#include <platforms/every_header.hpp>\n")
set_property(SOURCE "${every_header}" PROPERTY COMPILE_OPTIONS ${WEFT_LIBRARY_WARNINGS})
add_library(platform.graph_tier OBJECT "${every_header}")
target_link_libraries(platform.graph_tier PRIVATE platform.options)
if(MINGW)  # Its object files cannot hold the names of all the functions of a debug build.
  target_compile_options(platform.graph_tier PRIVATE -Wa,-mbig-obj)
else()
  set_property(SOURCE "${every_header}" APPEND PROPERTY COMPILE_OPTIONS -O0)  # to save time
endif()

# A test that passes once its sources have compiled, as far as instantiating their templates.
function(weft_add_syntax_test name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE platform.options)
  target_compile_options(${name} PRIVATE -fsyntax-only)
  weft_add_test(${name} "${CMAKE_COMMAND}" -E true)
  set_tests_properties(${name} PROPERTIES LABELS program)
endfunction()

weft_add_syntax_test(platform.headers "${every_header}")

file(GLOB tables CONFIGURE_DEPENDS ../conformance/tables/*.cpp)
weft_join_sources(tables ${tables})
list(TRANSFORM units REPLACE "\\|.*" "")
weft_add_syntax_test(platform.operators ${units})

# One program, whose files are compiled together.
function(weft_add_platform_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;ARGUMENTS")
  list(TRANSFORM arg_SOURCES PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  weft_join_sources(${name} ${arg_SOURCES})
  list(TRANSFORM units REPLACE "\\|.*" "")
  weft_add_test_program(platform.${name} SOURCES ${units} LIBRARIES platform.main ${arg_LIBRARIES}
                        ARGUMENTS ${arg_ARGUMENTS})
endfunction()

weft_add_platform_test(expressions SOURCES expressions_test.cpp files_test.cpp)
# It is for WebAssembly, which is tested without threads.
weft_add_platform_test(simd SOURCES ../simd/convert_test.cpp ../simd/exp_test.cpp ../simd/integers_test.cpp
                                    ../simd/math_test.cpp ../kernels/dot_test.cpp
                       ARGUMENTS "--test-case-exclude=*threads*")
weft_add_platform_test(graphs SOURCES graphs_test.cpp LIBRARIES platform.graph_tier)
weft_add_platform_test(thread_exit SOURCES thread_exit_test.cpp)
weft_add_platform_test(shared_tensors SOURCES shared_tensors_test.cpp)
weft_add_platform_test(shared_model SOURCES shared_model_test.cpp LIBRARIES platform.graph_tier)
weft_add_test_program(platform.demo SOURCES "${PROJECT_SOURCE_DIR}/examples/demo.cpp" LIBRARIES platform.options)

weft_add_test_program(platform.abort SOURCES abort.cpp LIBRARIES platform.options)
set_tests_properties(platform.abort PROPERTIES PASS_REGULAR_EXPRESSION "^weft::[^\n]*\\[3\\][^\n]*\\[4\\][^\n]*\naborted\n$")

if(MINGW)  # Two programs that both find Wine's folder missing would race to make it.
  get_directory_property(tests TESTS)
  set_tests_properties(${tests} PROPERTIES RESOURCE_LOCK wine)
endif()
