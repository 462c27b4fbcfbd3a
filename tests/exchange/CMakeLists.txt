# The adapters, the examples for Python and MPI, and the gdb printers. This is a project of its own, so that weft's
# never asks for their libraries. ./dev exchange installs those and runs it.
cmake_minimum_required(VERSION 3.21)
project(weft_exchange LANGUAGES CXX)
enable_testing()
option(WEFT_TEST_UNITY "Compile the adapters' tests together" ON)

cmake_path(SET root NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../..")
add_subdirectory("${root}" weft)
include("${root}/cmake/WeftCompileFail.cmake")
include("${root}/cmake/WeftCompileOptions.cmake")
target_compile_options(weft_warnings INTERFACE -Werror)  # which weft's project adds only beside its own tests

foreach(package dlpack doctest Eigen3 mdspan TBB)
  find_package(${package} CONFIG REQUIRED)
endforeach()
find_package(Python REQUIRED COMPONENTS Interpreter)
find_program(WEFT_GDB gdb REQUIRED)

add_library(options INTERFACE)
target_compile_options(options INTERFACE ${WEFT_NATIVE_FLAG} -Wconversion -Wno-sign-conversion -Wshadow)
target_link_libraries(options INTERFACE weft::weft weft_warnings dlpack::dlpack Eigen3::Eigen std::mdspan TBB::tbb)

# The code of docs/exchange.md.
set(page "${root}/docs/exchange.md")
set(extractor "${root}/tools/weft_dev/doc_examples.py")
add_custom_command(OUTPUT manual.cpp COMMAND Python::Interpreter "${extractor}" manual.cpp "${page}"
                   DEPENDS "${extractor}" "${page}" VERBATIM)
add_executable(manual manual.cpp)
target_link_libraries(manual PRIVATE options)
target_compile_options(manual PRIVATE -Wno-unused-variable -Wno-unused-but-set-variable)
add_test(NAME exchange.manual COMMAND manual exchange)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(adapters ${sources} ../main.cpp)
target_include_directories(adapters PRIVATE ..)
target_link_libraries(adapters PRIVATE options doctest::doctest)
set_source_files_properties(../main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(adapters PROPERTIES UNITY_BUILD ${WEFT_TEST_UNITY})
add_test(NAME exchange.adapters COMMAND adapters)

# Misuse that only these libraries can show. The rest is in tests/compile_fail.
# g++ 12 drops the diagnostic pragmas of a precompiled header, and Eigen needs this one.
weft_add_compile_fail_tests(exchange options HEADERS weft/io/dlpack.hpp weft/io/eigen.hpp weft/io/mdspan.hpp
                            FLAGS -Wno-ignored-attributes)

function(add_python_test name variable)
  add_test(NAME exchange.${name} COMMAND Python::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py")
  set_tests_properties(exchange.${name} PROPERTIES ENVIRONMENT "${variable};${ARGN}" TIMEOUT 300)
endfunction()

add_subdirectory("${root}/examples/python" python)
target_link_libraries(weft_example PRIVATE weft_warnings)
add_python_test(extension "PYTHONPATH=$<TARGET_FILE_DIR:weft_example>")

add_subdirectory("${root}/examples/mpi" mpi)
target_link_libraries(covariance PRIVATE weft_warnings)
add_python_test(mpi "MPIEXEC=${MPIEXEC_EXECUTABLE}" "PROGRAM=$<TARGET_FILE:covariance>")

add_executable(debugged debugged.cpp)
target_compile_options(debugged PRIVATE -O0 -g)
target_link_libraries(debugged PRIVATE weft::weft weft_warnings)
add_python_test(gdb "GDB=${WEFT_GDB}" "PROGRAM=$<TARGET_FILE:debugged>" "PRINTERS=${root}/tools/gdb/weft_printers.py")
