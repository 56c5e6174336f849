nvl_add_preloaded_collector(osrt)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_link_options(nvl_osrt PRIVATE
                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/x86_64.map)
endif()
