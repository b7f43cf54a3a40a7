# A user's project. example.sh puts the README's example beside it, under both names.
cmake_minimum_required(VERSION 3.10)
project(example C CXX)

find_package(Rondo 0.1 REQUIRED)

add_executable(example_c example.c)
target_link_libraries(example_c Rondo::rondo)
add_executable(example_cpp example.cpp)
target_link_libraries(example_cpp Rondo::rondo)

file(GENERATE OUTPUT launcher CONTENT $<TARGET_FILE:Rondo::run>)
