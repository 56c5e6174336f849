# A project that builds nvtxlite as part of itself, from the folder SOURCE.
cmake_minimum_required(VERSION 3.20)
project(fetcher VERSION 2 LANGUAGES C)
enable_testing()
include(FetchContent)
FetchContent_Declare(nvtxlite SOURCE_DIR ${SOURCE})
FetchContent_MakeAvailable(nvtxlite)

foreach(kind nvtxlite static)
  add_executable(with_${kind} ${SOURCE}/examples/pipeline.c)
  target_link_libraries(with_${kind} PRIVATE nvtxlite::${kind} m)
endforeach()
install(TARGETS with_static)
