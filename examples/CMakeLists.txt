function(weft_add_example name)
  add_executable(${name} ${name}.cpp)
  target_compile_options(${name} PRIVATE -O2 ${WEFT_NATIVE_FLAG})
  target_link_libraries(${name} PRIVATE weft_warnings weft_openmp_if_present ${ARGN})
endfunction()

weft_add_example(demo weft::weft)
weft_add_example(edges weft::weft)
weft_add_example(kmeans weft::weft)
weft_add_example(what_the_compiler_knows weft::weft)

if(WEFT_BUILD_EMBED)
  weft_require(CLI11)
  weft_add_example(embed weft::io CLI11::CLI11)
endif()

# The command brings weft::compiled, weft::io and weft::npz.
if(WEFT_BUILD_COMMAND)
  weft_require(CLI11)
  weft_add_example(export_model weft::compiled weft::io weft::npz CLI11::CLI11)
  # The work is in the library.
  target_compile_options(export_model PRIVATE -O1)
endif()

if(WEFT_BUILD_CLASSIFY)
  weft_require(CLI11)
  weft_require(stb)
  weft_add_example(classify weft::io CLI11::CLI11 stb::stb)
endif()
