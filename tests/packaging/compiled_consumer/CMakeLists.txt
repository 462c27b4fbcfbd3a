cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

find_package(weft 0.1 REQUIRED)
add_executable(consumer ../../compiled/implementation.cpp)
target_link_libraries(consumer PRIVATE weft::compiled)
