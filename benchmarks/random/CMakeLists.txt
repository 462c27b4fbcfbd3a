# The seeded random cases. Eigen is their reference, and the executor comes from weft::compiled.
if(NOT TARGET Eigen3::Eigen OR NOT TARGET weft::compiled)
  return()
endif()

add_library(bench_random_peers OBJECT
  peers/eigen_along_axis.cpp peers/eigen_copies.cpp peers/eigen_formulas.cpp peers/eigen_products.cpp
  peers/eigen_reductions.cpp peers/nest.cpp)
target_link_libraries(bench_random_peers PRIVATE bench_options Eigen3::Eigen)
target_include_directories(bench_random_peers PRIVATE "${PROJECT_SOURCE_DIR}/include")

add_library(bench_random_expressions OBJECT
  weft/along_axis.cpp weft/arithmetic.cpp weft/conversions.cpp weft/maths.cpp weft/products.cpp weft/reductions.cpp
  ../libraries/weft/conv.cpp ../libraries/weft/pool.cpp)
target_link_libraries(bench_random_expressions PRIVATE bench_options weft::weft)

add_executable(bench_random cases.cpp main.cpp work.cpp weft/executor.cpp)
target_link_libraries(bench_random PRIVATE
  bench_random_expressions bench_random_peers bench_eigen_conv bench_eigen_pool bench_harness weft::compiled)

if(TARGET bench_xtensor)
  target_sources(bench_random_peers PRIVATE peers/xtensor_formulas.cpp)
  target_link_libraries(bench_random_peers PRIVATE bench_xtensor)
endif()
if(TARGET bench_onednn)
  target_sources(bench_random PRIVATE peers/onednn.cpp)
  target_link_libraries(bench_random PRIVATE bench_onednn bench_onednn_conv bench_onednn_pool)
endif()

get_target_property(peer_sources bench_random_peers SOURCES)
set_source_files_properties(${peer_sources} PROPERTIES COMPILE_OPTIONS "${template_peer_options}")
