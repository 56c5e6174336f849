if(NOT TARGET nvl_nvml_headers)
  return()
endif()

nvl_add_collector(nvml)
target_link_libraries(nvl_nvml PRIVATE nvl_nvml_headers)
