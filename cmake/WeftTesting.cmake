# The kinds of test that tests/CMakeLists.txt is made of.

find_package(Python3 REQUIRED COMPONENTS Interpreter)
include("${CMAKE_CURRENT_LIST_DIR}/WeftCompileFail.cmake")

# A test that runs in a scratch folder of its own.
function(weft_add_test name program)
  set(scratch "${CMAKE_CURRENT_BINARY_DIR}/scratch/${name}")
  file(MAKE_DIRECTORY "${scratch}")
  add_test(NAME ${name} COMMAND ${program} ${ARGN} WORKING_DIRECTORY "${scratch}")
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

# A program and a test of the same name. The label tells `./dev test PATTERN` that there is a target to build.
function(weft_add_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;ARGUMENTS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  weft_add_test(${name} ${name} ${arg_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES LABELS program)
endfunction()

# Sets `units` to one item for each file to compile: that file and then the sources in it, separated by "|".
function(weft_join_sources name)
  list(TRANSFORM ARGN REPLACE ".+" "\\0|\\0" OUTPUT_VARIABLE units)
  if(WEFT_TEST_UNITY AND ARGN)
    set(script "${PROJECT_SOURCE_DIR}/tools/weft_dev/unity.py")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${script}" ${ARGN})
    execute_process(COMMAND "${Python3_EXECUTABLE}" "${script}" "${CMAKE_CURRENT_BINARY_DIR}/unity/${name}" ${ARGN}
                    OUTPUT_VARIABLE units OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    string(REPLACE "\n" ";" units "${units}")
    # A joined unit applies these to the library's headers alone.
    file(GLOB joined "${CMAKE_CURRENT_BINARY_DIR}/unity/${name}.*.cpp")
    set_property(SOURCE ${joined} PROPERTY COMPILE_OPTIONS ${WEFT_LIBRARY_WARNINGS})
  endif()
  set(units "${units}" PARENT_SCOPE)
endfunction()

# Adds each of the SOURCES, named NAME_test.cpp, as the test PREFIX.NAME. Files that share a program still run apart.
function(weft_add_tests prefix)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  weft_join_sources(${prefix} ${arg_SOURCES})
  foreach(unit IN LISTS units)
    string(REPLACE "|" ";" names "${unit}")
    list(POP_FRONT names source)
    list(TRANSFORM names REPLACE "^.*/(.+)_test\\.cpp$" "\\1")
    list(LENGTH names count)
    if(count EQUAL 1)
      weft_add_test_program(${prefix}.${names} SOURCES "${source}" LIBRARIES ${arg_LIBRARIES})
      continue()
    endif()
    cmake_path(GET source STEM LAST_ONLY program)
    add_executable(${program} "${source}")
    target_link_libraries(${program} PRIVATE ${arg_LIBRARIES})
    foreach(name IN LISTS names)
      set(others ${names})
      list(REMOVE_ITEM others ${name})
      list(JOIN others "_test.cpp,*/" others)
      weft_add_test(${prefix}.${name} ${program} "--source-file-exclude=*/${others}_test.cpp")
    endforeach()
  endforeach()
endfunction()

# Builds each FOLDER/NAME_test.cpp with FLAGS as the test VARIANT.FOLDER.NAME. FILES adds single files.
# There is no precompiled header: g++ 12 drops diagnostic pragmas from one, and its AVX-512 intrinsics need them.
function(weft_add_test_variant variant)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FLAGS;FOLDERS;FILES")

  add_library(${variant}.options INTERFACE)
  target_compile_options(${variant}.options INTERFACE ${arg_FLAGS})
  target_link_options(${variant}.options INTERFACE ${arg_FLAGS})
  # clang 19 finds a deprecated call inside libstdc++ 12's stable_sort.
  target_compile_options(${variant}.options INTERFACE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
  target_include_directories(${variant}.options INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${variant}.options INTERFACE weft::io doctest::doctest weft_warnings weft_openmp_if_present)

  add_library(${variant}.main OBJECT main.cpp)
  target_link_libraries(${variant}.main PUBLIC ${variant}.options)

  foreach(folder IN LISTS arg_FOLDERS)
    file(GLOB sources CONFIGURE_DEPENDS "${folder}/*_test.cpp")
    weft_add_tests(${variant}.${folder} SOURCES ${sources} LIBRARIES ${variant}.main)
  endforeach()
  foreach(source IN LISTS arg_FILES)
    cmake_path(GET source PARENT_PATH folder)
    weft_add_tests(${variant}.${folder} SOURCES "${CMAKE_CURRENT_SOURCE_DIR}/${source}" LIBRARIES ${variant}.main)
  endforeach()
endfunction()

# Compiles and runs the C++ blocks of each page as the test docs.PAGE, linked with any further libraries given.
function(weft_add_documentation_tests variant)
  set(extractor "${PROJECT_SOURCE_DIR}/tools/weft_dev/doc_examples.py")
  function(weft_add_pages name)
    set(source "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
    add_custom_command(OUTPUT "${source}" COMMAND Python3::Interpreter "${extractor}" "${source}" ${ARGN}
                       DEPENDS "${extractor}" ${ARGN} VERBATIM)
    add_executable(${name} "${source}")
    target_link_libraries(${name} PRIVATE ${variant}.options ${libraries})
    # A page may name a result without using it. A source's options come last, so clang's -Wall does not undo them.
    set_property(SOURCE "${source}" PROPERTY COMPILE_OPTIONS -Wno-unused-variable -Wno-unused-but-set-variable)
  endfunction()

  set(libraries ${ARGN})
  file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
  list(FILTER pages EXCLUDE REGEX "/exchange\\.md$")  # tests/exchange has its libraries
  if(WEFT_TEST_UNITY)
    weft_add_pages(docs.all ${pages})
  endif()
  foreach(page IN LISTS pages)
    cmake_path(GET page STEM stem)
    if(WEFT_TEST_UNITY)
      weft_add_test(docs.${stem} docs.all ${stem})
    else()
      weft_add_pages(docs.${stem} "${page}")
      weft_add_test(docs.${stem} docs.${stem} ${stem})
      set_tests_properties(docs.${stem} PROPERTIES LABELS program)
    endif()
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
  list(FILTER headers EXCLUDE REGEX "/io/(dlpack|eigen|mdspan|tbb)\\.hpp$")  # tests/exchange has their libraries
  add_library(${target} OBJECT EXCLUDE_FROM_ALL)
  target_link_libraries(${target} PRIVATE weft::io weft::npz weft_warnings)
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
