# Finds NVIDIA's parts, each on its own: in the CUDA Toolkit, then in the conda environment that
# scripts/deps makes for what the toolkit lacks, then in the active conda environment, then in the
# system's folders.
#
#   nvl_nvtx_headers    always; NVTX_INCLUDE_DIR holds nvtx3/
#   nvl_cupti_headers   when CUPTI is found; CUPTI_LIBRARY is its library, which is never linked
#   nvl_nvml_headers    when nvml.h is found
#   nvl_cufilt          when NVIDIA's demangler is found

# A toolkit that the user names is the only one, so that two versions are not mixed by accident.
if(CUDAToolkit_ROOT)
  set(nvidia_roots ${CUDAToolkit_ROOT})
elseif(NOT "$ENV{CUDAToolkit_ROOT}" STREQUAL "")
  set(nvidia_roots $ENV{CUDAToolkit_ROOT})
else()
  set(nvidia_roots $ENV{CUDA_HOME} $ENV{CUDA_PATH})
  find_program(nvcc_on_path nvcc)
  mark_as_advanced(nvcc_on_path)
  if(nvcc_on_path)
    get_filename_component(nvcc_file ${nvcc_on_path} REALPATH)
    get_filename_component(nvcc_root ${nvcc_file}/../.. ABSOLUTE)
    list(APPEND nvidia_roots ${nvcc_root})
  endif()
  list(APPEND nvidia_roots /usr/local/cuda)
endif()
list(APPEND nvidia_roots ${PROJECT_SOURCE_DIR}/.deps/cuda $ENV{CONDA_PREFIX})

set(nvidia_includes)
set(nvidia_libraries)
foreach(root ${nvidia_roots})
  foreach(part "" /extras/CUPTI /targets/${CMAKE_SYSTEM_PROCESSOR}-linux /targets/sbsa-linux)
    list(APPEND nvidia_includes ${root}${part}/include)
    list(APPEND nvidia_libraries ${root}${part}/lib64 ${root}${part}/lib)
  endforeach()
endforeach()

find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${nvidia_includes})
if(NOT NVTX_INCLUDE_DIR)
  message(STATUS "No NVTX headers here: fetching NVIDIA's NVTX 3.1.0")
  include(FetchContent)
  # SOURCE_SUBDIR names a folder with no CMakeLists.txt: only the headers are wanted.
  FetchContent_Declare(nvl_nvtx GIT_REPOSITORY https://github.com/NVIDIA/NVTX.git
                       GIT_TAG a1ceb0677f67371ed29a2b1c022794f077db5fe7 # v3.1.0-c-cpp
                       SOURCE_SUBDIR include)
  FetchContent_MakeAvailable(nvl_nvtx)
  set(NVTX_INCLUDE_DIR ${nvl_nvtx_SOURCE_DIR}/include CACHE PATH "Folder that holds nvtx3/" FORCE)
endif()
add_library(nvl_nvtx_headers INTERFACE)
target_include_directories(nvl_nvtx_headers SYSTEM INTERFACE ${NVTX_INCLUDE_DIR})

# CUPTI's headers include those of the driver and the runtime; prefer the ones beside them.
find_path(CUPTI_INCLUDE_DIR cupti_activity.h HINTS ${nvidia_includes})
set(cupti_neighbours ${CUPTI_INCLUDE_DIR} ${CUPTI_INCLUDE_DIR}/../../../include)
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${cupti_neighbours} ${nvidia_includes})
find_path(CUDA_CRT_INCLUDE_DIR crt/host_defines.h HINTS ${cupti_neighbours} ${nvidia_includes})
find_library(CUPTI_LIBRARY NAMES cupti libcupti.so.13 libcupti.so.12 NAMES_PER_DIR
             HINTS ${CUPTI_INCLUDE_DIR}/../lib64 ${CUPTI_INCLUDE_DIR}/../lib ${nvidia_libraries})
if(CUPTI_INCLUDE_DIR AND CUDA_INCLUDE_DIR AND CUDA_CRT_INCLUDE_DIR)
  file(STRINGS ${CUDA_INCLUDE_DIR}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
  if(cuda_version LESS 12000)
    message(STATUS "The CUDA headers in ${CUDA_INCLUDE_DIR} are older than 12.0: GPU collectors "
                   "are left out. Set CUDAToolkit_ROOT to a newer toolkit.")
  else()
    message(STATUS "CUPTI headers: ${CUPTI_INCLUDE_DIR}")
    add_library(nvl_cupti_headers INTERFACE)
    target_include_directories(nvl_cupti_headers SYSTEM INTERFACE ${CUPTI_INCLUDE_DIR}
                               ${CUDA_INCLUDE_DIR} ${CUDA_CRT_INCLUDE_DIR})
    if(EXISTS ${CUPTI_INCLUDE_DIR}/cupti_pmsampling.h)
      # cupti_profiler_host.h is C, but for an #include <string> that it makes no use of.
      file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/cupti_shim/string CONTENT "")
      target_include_directories(nvl_cupti_headers SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/cupti_shim)
      target_compile_definitions(nvl_cupti_headers INTERFACE NVL_HAVE_PM_SAMPLING)
    else()
      message(STATUS "These CUPTI headers are older than 12.6: --gpu-metrics is left out.")
    endif()
  endif()
else()
  message(STATUS "No CUPTI headers: GPU collectors are left out. Install the CUDA Toolkit, or "
                 "conda-forge's cuda-cupti-dev, cuda-cudart-dev and cuda-crt-dev_linux-64 "
                 "(on Arm, cuda-crt-dev_linux-aarch64).")
endif()

find_path(NVML_INCLUDE_DIR nvml.h HINTS ${nvidia_includes})
if(NVML_INCLUDE_DIR)
  add_library(nvl_nvml_headers INTERFACE)
  target_include_directories(nvl_nvml_headers SYSTEM INTERFACE ${NVML_INCLUDE_DIR})
else()
  message(STATUS "No nvml.h: --nvml is left out. conda-forge's cuda-nvml-dev has it.")
endif()

find_library(CUFILT_LIBRARY libcufilt.a HINTS ${nvidia_libraries})
find_path(CUFILT_INCLUDE_DIR nv_decode.h HINTS ${nvidia_includes})
if(CUFILT_LIBRARY AND CUFILT_INCLUDE_DIR)
  add_library(nvl_cufilt INTERFACE)
  target_include_directories(nvl_cufilt SYSTEM INTERFACE ${CUFILT_INCLUDE_DIR})
  # By its soname, which is there without a C++ compiler.
  target_link_libraries(nvl_cufilt INTERFACE ${CUFILT_LIBRARY} -l:libstdc++.so.6)
  target_compile_definitions(nvl_cufilt INTERFACE NVL_HAVE_CUFILT)
else()
  message(STATUS "No libcufilt.a: kernel names will be spelled by the built-in demangler")
endif()
