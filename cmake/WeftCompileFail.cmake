# Each compile_fail/NAME.cpp as the test PREFIX.NAME. They share precompiled HEADERS, which are found in the include
# folders of `target` and compiled with any FLAGS.
function(weft_add_compile_fail_tests prefix target)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "HEADERS;FLAGS")
  list(TRANSFORM arg_HEADERS REPLACE "(.+)" "#include <\\1>\n")
  string(JOIN "" content ${arg_HEADERS})
  set(header "${CMAKE_CURRENT_BINARY_DIR}/compile_fail/precompiled.hpp")
  file(CONFIGURE OUTPUT "${header}" CONTENT "${content}")
  set(flags -std=c++20 ${arg_FLAGS}
      "-I$<JOIN:$<TARGET_PROPERTY:${target},INTERFACE_INCLUDE_DIRECTORIES>,$<SEMICOLON>-I>")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    list(APPEND flags -fpch-instantiate-templates)
  endif()
  add_test(NAME ${prefix}.precompile COMMAND_EXPAND_LISTS
           COMMAND "${CMAKE_CXX_COMPILER}" ${flags} -x c++-header "${header}" -o "${header}.gch")
  set_tests_properties(${prefix}.precompile PROPERTIES FIXTURES_SETUP precompiled_header)

  file(GLOB sources CONFIGURE_DEPENDS compile_fail/*.cpp)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM stem)
    add_test(NAME ${prefix}.${stem}
             COMMAND "${CMAKE_COMMAND}" "-DCOMPILER=${CMAKE_CXX_COMPILER}" "-DFLAGS=${flags}" "-DHEADER=${header}"
                     "-DSOURCE=${source}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ExpectCompileError.cmake")
    set_tests_properties(${prefix}.${stem} PROPERTIES FIXTURES_REQUIRED precompiled_header)
  endforeach()
endfunction()
