# A project of its own. Put weft on CMAKE_PREFIX_PATH.
cmake_minimum_required(VERSION 3.21)
project(weft_mpi_example LANGUAGES CXX)

if(NOT TARGET weft::weft)
  find_package(weft REQUIRED)
endif()
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED)

add_executable(covariance covariance.cpp)
target_link_libraries(covariance PRIVATE weft::weft MPI::MPI_CXX)
