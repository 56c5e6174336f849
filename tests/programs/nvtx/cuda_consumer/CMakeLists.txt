# A CUDA project that uses the installed package. Its NVTX calls are all in a library.
cmake_minimum_required(VERSION 3.20)
project(cuda_consumer C CUDA)
find_package(nvtxlite 0.1 REQUIRED)

foreach(target nvtxlite::nvtxlite nvtxlite::static)
  foreach(separable OFF ON)
    string(MAKE_C_IDENTIFIER program_${target}_${separable} name)
    add_executable(${name} main.cu)
    set_target_properties(${name} PROPERTIES CUDA_SEPARABLE_COMPILATION ${separable})
    target_link_options(${name} PRIVATE $<HOST_LINK:LINKER:--as-needed>)
    target_link_libraries(${name} PRIVATE ${ANNOTATED} ${target})
  endforeach()
endforeach()
