# As nvtxlite.papi looks when it is imported: PAPI_PATH, then pkg-config, then the system.
pkg_check_modules(PAPI_PC QUIET papi)
find_path(PAPI_INCLUDE_DIR papi.h HINTS $ENV{PAPI_PATH} ${PAPI_PC_INCLUDEDIR} PATH_SUFFIXES include)
find_library(PAPI_LIBRARY papi HINTS $ENV{PAPI_PATH} ${PAPI_PC_LIBDIR} PATH_SUFFIXES lib lib64)
if(NOT PAPI_INCLUDE_DIR OR NOT PAPI_LIBRARY)
  message(STATUS "No PAPI (libpapi-dev): leaving out the collector for counters")
  return()
endif()

nvl_add_collector(papi)
target_include_directories(nvl_papi SYSTEM PRIVATE ${PAPI_INCLUDE_DIR})
target_link_libraries(nvl_papi PRIVATE ${PAPI_LIBRARY})
set_target_properties(nvl_papi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

# Software-defined events have had a library of their own since PAPI 7.
get_filename_component(folder ${PAPI_LIBRARY} DIRECTORY)
find_library(PAPI_SDE_LIBRARY sde PATHS ${folder} NO_DEFAULT_PATH)
if(PAPI_SDE_LIBRARY)
  target_link_libraries(nvl_papi PRIVATE ${PAPI_SDE_LIBRARY})
  target_compile_definitions(nvl_papi PRIVATE NVL_HAVE_SDE)
else()
  message(STATUS "No libsde beside PAPI: software-defined events will not be counted")
endif()
