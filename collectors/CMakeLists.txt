# Builds the C files of the current folder as the module lib/nvtxlite/NAME.so, target nvl_NAME.
function(nvl_add_collector name)
  nvl_sources(sources .)
  add_library(nvl_${name} MODULE ${sources})
  set_target_properties(nvl_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/nvtxlite)
  # For lib/base only: the recorder is reached through struct nvl_recorder_api.
  target_link_libraries(nvl_${name} PRIVATE nvl_core)
  target_link_options(nvl_${name} PRIVATE LINKER:--as-needed)
  if(NOT top_level)
    add_dependencies(nvtxlite nvl_${name})
    add_dependencies(nvtxlite_static nvl_${name})
  endif()
  install(TARGETS nvl_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/nvtxlite)
endfunction()

# The same for one that stands in for functions of libc, and so runs before any sanitizer is ready.
# It may need no other library, whose symbols would then come ahead of the program's.
function(nvl_add_preloaded_collector name)
  nvl_add_collector(${name})
  target_compile_options(nvl_${name} PRIVATE -O2 -fno-builtin -fno-sanitize=all)
  target_link_options(nvl_${name} PRIVATE LINKER:-z,now)
endfunction()

nvl_add_subdirectories()
