# The sweep over all floats. It shares its list of functions with tests/simd/math_test.cpp.

add_executable(bench_accuracy sweep.cpp)
target_include_directories(bench_accuracy PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_compile_options(bench_accuracy PRIVATE -Wno-unknown-pragmas)  # without OpenMP it runs on one core
target_link_libraries(bench_accuracy PRIVATE bench_options weft::weft)
