# ../papi has looked for these.
if(NOT PAPI_SDE_LIBRARY)
  return()
endif()

nvl_add_collector(sde)
target_include_directories(nvl_sde SYSTEM PRIVATE ${PAPI_INCLUDE_DIR})
target_link_libraries(nvl_sde PRIVATE ${PAPI_SDE_LIBRARY})
set_target_properties(nvl_sde PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
