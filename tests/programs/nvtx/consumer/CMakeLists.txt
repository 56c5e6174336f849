# A project that uses the installed package. `shared` makes no NVTX call of its own.
cmake_minimum_required(VERSION 3.20)
project(consumer C)
find_package(nvtxlite 0.1 REQUIRED)
add_compile_definitions(_GNU_SOURCE)
add_link_options(-pthread LINKER:--as-needed)

add_executable(shared ../player.c)
target_link_libraries(shared PRIVATE nvtxlite::nvtxlite)

add_executable(static ../player.c ../part.c)
target_compile_definitions(static PRIVATE PERFORM=own_part)
target_link_libraries(static PRIVATE nvtxlite::static)

add_executable(reader ../count_steps.c)
target_link_libraries(reader PRIVATE nvtxlite::trace)
