# The kinds of test that tests/CMakeLists.txt is made of.

# A program and a test of the same name, run in a scratch folder of its own. The label tells `./dev test PATTERN` that
# there is a target to build.
function(weft_add_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  set(scratch "${CMAKE_CURRENT_BINARY_DIR}/scratch/${name}")
  file(MAKE_DIRECTORY "${scratch}")
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY "${scratch}")
  set_tests_properties(${name} PROPERTIES LABELS program TIMEOUT 600)
endfunction()

# Builds each FOLDER/NAME_test.cpp with FLAGS as the test VARIANT.FOLDER.NAME. FILES adds single files.
# There is no precompiled header: g++ 12 drops diagnostic pragmas from one, and its AVX-512 intrinsics need them.
function(weft_add_test_variant variant)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FLAGS;FOLDERS;FILES")

  add_library(${variant}.options INTERFACE)
  target_compile_options(${variant}.options INTERFACE ${arg_FLAGS})
  target_link_options(${variant}.options INTERFACE ${arg_FLAGS})
  target_include_directories(${variant}.options INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${variant}.options INTERFACE weft::io doctest::doctest weft_warnings weft_openmp_if_present)

  add_library(${variant}.main OBJECT main.cpp)
  target_link_libraries(${variant}.main PUBLIC ${variant}.options)

  list(TRANSFORM arg_FOLDERS APPEND "/*_test.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${patterns} ${arg_FILES})
  foreach(source IN LISTS sources)
    string(REGEX REPLACE "^(.+)/(.+)_test\\.cpp$" "${variant}.\\1.\\2" name "${source}")
    weft_add_test_program(${name} SOURCES "${source}" LIBRARIES ${variant}.main)
  endforeach()
endfunction()

# Compiles and runs the C++ blocks of each page as the test docs.PAGE.
function(weft_add_documentation_tests variant)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  set(extractor "${PROJECT_SOURCE_DIR}/tools/weft_dev/doc_examples.py")
  file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
  foreach(page IN LISTS pages)
    cmake_path(GET page STEM stem)
    set(source "${CMAKE_CURRENT_BINARY_DIR}/docs.${stem}.cpp")
    add_custom_command(OUTPUT "${source}" COMMAND Python3::Interpreter "${extractor}" "${page}" "${source}"
                       DEPENDS "${extractor}" "${page}" VERBATIM)
    weft_add_test_program(docs.${stem} SOURCES "${source}" LIBRARIES ${variant}.options)
    # A page may name a result without using it.
    target_compile_options(docs.${stem} PRIVATE "SHELL:-Wno-unused-variable -Wno-unused-but-set-variable")
  endforeach()
endfunction()

# Each compile_fail/NAME.cpp as the test compile_fail.NAME. They share a precompiled weft.hpp.
function(weft_add_compile_fail_tests)
  set(header "${CMAKE_CURRENT_BINARY_DIR}/compile_fail/precompiled.hpp")
  file(CONFIGURE OUTPUT "${header}" CONTENT "#include <weft/weft.hpp>\n")
  set(flags -std=c++20 "-I$<JOIN:$<TARGET_PROPERTY:weft::io,INTERFACE_INCLUDE_DIRECTORIES>,$<SEMICOLON>-I>")
  add_test(NAME compile_fail.precompile COMMAND_EXPAND_LISTS
           COMMAND "${CMAKE_CXX_COMPILER}" ${flags} $<$<CXX_COMPILER_ID:Clang>:-fpch-instantiate-templates>
                   -x c++-header "${header}" -o "${header}.gch")
  set_tests_properties(compile_fail.precompile PROPERTIES FIXTURES_SETUP precompiled_header)

  file(GLOB sources CONFIGURE_DEPENDS compile_fail/*.cpp)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM stem)
    add_test(NAME compile_fail.${stem}
             COMMAND "${CMAKE_COMMAND}" "-DCOMPILER=${CMAKE_CXX_COMPILER}" "-DFLAGS=${flags}" "-DHEADER=${header}"
                     "-DSOURCE=${source}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ExpectCompileError.cmake")
    set_tests_properties(compile_fail.${stem} PROPERTIES FIXTURES_REQUIRED precompiled_header)
  endforeach()
endfunction()

# Links an AVX2 object with a baseline one. At -O0 nothing is inlined away, so every shared symbol shows.
function(weft_add_mixed_isa_tests)
  include(CheckCXXSourceRuns)
  check_cxx_source_runs([[int main() { return !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")); }]]
                        WEFT_HOST_RUNS_AVX2)
  if(NOT WEFT_HOST_RUNS_AVX2)
    return()
  endif()
  foreach(width wide narrow)
    add_library(mixed_isa.${width} OBJECT mixed_isa/${width}.cpp)
    target_compile_options(mixed_isa.${width} PRIVATE -O0 -march=x86-64)
    target_link_libraries(mixed_isa.${width} PUBLIC weft::weft doctest::doctest weft_warnings)
  endforeach()
  target_compile_options(mixed_isa.wide PRIVATE -mavx2 -mfma)
  # The wide object comes first, so that the linker prefers its copy of anything that both define.
  weft_add_test_program(mixed_isa.run LIBRARIES mixed_isa.wide mixed_isa.narrow)
  add_test(NAME mixed_isa.symbols
           COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DWIDE=$<TARGET_OBJECTS:mixed_isa.wide>"
                   "-DNARROW=$<TARGET_OBJECTS:mixed_isa.narrow>"
                   -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ExpectNoSharedFunctions.cmake")
  set_tests_properties(mixed_isa.run PROPERTIES FIXTURES_SETUP mixed_isa_objects)
  set_tests_properties(mixed_isa.symbols PROPERTIES FIXTURES_REQUIRED mixed_isa_objects)
endfunction()

# A target with one source file for each header, which includes that header and nothing else.
function(weft_add_header_check target)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include"
       "${PROJECT_SOURCE_DIR}/include/*.hpp")
  add_library(${target} OBJECT EXCLUDE_FROM_ALL)
  target_link_libraries(${target} PRIVATE weft::io weft_warnings)
  if(WEFT_CBLAS_INCLUDE_DIR)
    target_include_directories(${target} SYSTEM PRIVATE "${WEFT_CBLAS_INCLUDE_DIR}")
  else()
    list(REMOVE_ITEM headers weft/blas.hpp)
  endif()
  foreach(header IN LISTS headers)
    set(source "${CMAKE_CURRENT_BINARY_DIR}/alone/${header}.cpp")
    file(CONFIGURE OUTPUT "${source}" CONTENT "#include <${header}>\n")
    target_sources(${target} PRIVATE "${source}")
  endforeach()
endfunction()

# Gives `target` the generated header and xsimd, but not include/.
function(weft_use_single_header target)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/single_include")
  add_library(${target}.xsimd INTERFACE)
  weft_link_xsimd(${target}.xsimd)
  target_link_libraries(${target} PRIVATE ${target}.xsimd Threads::Threads weft_warnings)
endfunction()
