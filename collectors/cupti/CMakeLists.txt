if(NOT TARGET nvl_cupti_headers)
  return()
endif()

nvl_add_collector(cupti)
target_link_libraries(nvl_cupti PRIVATE nvl_cupti_headers)
# Where it looks last. Like a run path, it is of no use on another machine.
set(folder "")
if(CUPTI_LIBRARY AND NOT CMAKE_SKIP_INSTALL_RPATH AND NOT SKBUILD)
  get_filename_component(folder ${CUPTI_LIBRARY} REALPATH)
  get_filename_component(folder ${folder} DIRECTORY)
endif()
target_compile_definitions(nvl_cupti PRIVATE NVL_BUILD_CUPTI_DIR="${folder}")
