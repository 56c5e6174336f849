# A CUDA driver, libcupti and NVML for a machine with no GPU; tests/cuda_double.py drives them.
if(NOT TARGET nvl_cupti_headers OR NOT CUPTI_LIBRARY)
  return()
endif()
set(CMAKE_C_VISIBILITY_PRESET default)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)

add_library(double_driver SHARED driver.c)
set_target_properties(double_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_link_libraries(double_driver PRIVATE nvl_cupti_headers ${CMAKE_DL_LIBS})

math(EXPR major "${cuda_version} / 1000")
add_library(double_cupti SHARED cupti.c records.c sampling.c)
set_target_properties(double_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION ${major})
target_compile_definitions(double_cupti PRIVATE REAL_CUPTI="${CUPTI_LIBRARY}")
target_include_directories(double_cupti PRIVATE ${PROJECT_SOURCE_DIR}/collectors)
target_link_libraries(double_cupti PRIVATE double_driver nvl_cupti_headers Threads::Threads
                      ${CMAKE_DL_LIBS})

# A program's own profiler, bound at once as PyTorch's libraries are.
add_library(double_profiler SHARED profiler.c)
set_target_properties(double_profiler PROPERTIES OUTPUT_NAME torch_cpu)
target_link_libraries(double_profiler PRIVATE double_cupti nvl_cupti_headers ${CMAKE_DL_LIBS})
target_link_options(double_profiler PRIVATE LINKER:-z,now,-z,relro)

if(TARGET nvl_nvml_headers)
  add_library(double_nvml SHARED nvml.c)
  set_target_properties(double_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
  target_link_libraries(double_nvml PRIVATE nvl_nvml_headers)
endif()
