nvl_sources(sources . diff gpu heap hints print ranks reports sharing)
add_library(nvl_analysis STATIC ${sources})
target_link_libraries(nvl_analysis PUBLIC nvl_core nvl_symbols)

find_path(CUDA_OCCUPANCY_INCLUDE_DIR cuda_occupancy.h HINTS ${CUDA_INCLUDE_DIR} ${nvidia_includes})
if(CUDA_OCCUPANCY_INCLUDE_DIR)
  target_include_directories(nvl_analysis SYSTEM PRIVATE ${CUDA_OCCUPANCY_INCLUDE_DIR})
  target_compile_definitions(nvl_analysis PRIVATE NVL_HAVE_OCCUPANCY)
else()
  message(STATUS "No cuda_occupancy.h: reports will show occupancy as unknown. The CUDA Toolkit "
                 "and conda-forge's cuda-cudart-dev have it.")
endif()
