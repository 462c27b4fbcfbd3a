# A project of its own. Put weft, DLPack and nanobind on CMAKE_PREFIX_PATH, and choose a Python with Python_EXECUTABLE.
cmake_minimum_required(VERSION 3.21)
project(weft_python_example LANGUAGES CXX)

if(NOT TARGET weft::weft)
  find_package(weft REQUIRED)
endif()
find_package(dlpack CONFIG REQUIRED)
find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# Without NOMINSIZE nanobind would optimise the kernels for size.
nanobind_add_module(weft_example NOMINSIZE NB_SUPPRESS_WARNINGS weft_example.cpp)
target_link_libraries(weft_example PRIVATE weft::weft dlpack::dlpack)
