# Finds NVIDIA's parts. Defines the target nvl_nvtx_headers and NVTX_INCLUDE_DIR.
find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ENV CUDA_HOME /usr/local/cuda
          PATH_SUFFIXES include REQUIRED)
add_library(nvl_nvtx_headers INTERFACE)
target_include_directories(nvl_nvtx_headers SYSTEM INTERFACE ${NVTX_INCLUDE_DIR})
