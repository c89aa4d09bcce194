# A standalone project that uses an installed ctfkit.
cmake_minimum_required(VERSION 4.4)
project(sum C)

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)

find_package(ctfkit 0.1 REQUIRED)

add_executable(sum sum.c)
target_link_libraries(sum PRIVATE ctfkit::shared)

add_executable(sum_static sum.c)
target_link_libraries(sum_static PRIVATE ctfkit::static)
