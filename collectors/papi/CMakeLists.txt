# As nvtxlite.papi looks when it is imported: PAPI_PATH, then pkg-config, then the system.
pkg_check_modules(PAPI_PC QUIET papi)
find_path(PAPI_INCLUDE_DIR papi.h HINTS $ENV{PAPI_PATH} ${PAPI_PC_INCLUDEDIR} PATH_SUFFIXES include)
find_library(PAPI_LIBRARY papi HINTS $ENV{PAPI_PATH} ${PAPI_PC_LIBDIR} PATH_SUFFIXES lib lib64)
if(NOT PAPI_INCLUDE_DIR OR NOT PAPI_LIBRARY)
  message(STATUS "No PAPI (libpapi-dev): leaving out the collector for counters")
  return()
endif()

# Software-defined events have had a library of their own since PAPI 7.
get_filename_component(folder ${PAPI_LIBRARY} DIRECTORY)
find_library(PAPI_SDE_LIBRARY sde PATHS ${folder} NO_DEFAULT_PATH)
if(NOT PAPI_SDE_LIBRARY)
  message(STATUS "No libsde beside PAPI: software-defined events will not be counted")
endif()

function(nvl_add_papi_collector name headers library)
  nvl_add_collector(${name})
  target_include_directories(nvl_${name} SYSTEM PRIVATE ${headers})
  target_link_libraries(nvl_${name} PRIVATE ${library})
  set_target_properties(nvl_${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  if(PAPI_SDE_LIBRARY)
    target_link_libraries(nvl_${name} PRIVATE ${PAPI_SDE_LIBRARY})
    target_compile_definitions(nvl_${name} PRIVATE NVL_HAVE_SDE)
  endif()
endfunction()

# scripts/deps installs a current PAPI there, for CPUs that are newer than the system's.
set(prefix ${PROJECT_SOURCE_DIR}/.deps/papi)
if(NOT "$ENV{PAPI_PATH}" STREQUAL "" OR CMAKE_CROSSCOMPILING)
  set(prefix "")
endif()
set(NVTXLITE_PRIVATE_PAPI "${prefix}" CACHE PATH
    "A prefix with a current PAPI and patchelf, of which a private copy is installed; or empty")
set(prefix ${NVTXLITE_PRIVATE_PAPI})

function(nvl_papi_version out headers)
  file(STRINGS ${headers}/papi.h line REGEX "define[ \t]+PAPI_VERSION[ \t]")
  string(REGEX REPLACE ".*\\(([0-9]+), *([0-9]+), *([0-9]+).*" "\\1.\\2.\\3" version "${line}")
  set(${out} ${version} PARENT_SCOPE)
endfunction()

set(private_version 0)
if(prefix AND EXISTS ${prefix}/lib/libpapi.so)
  nvl_papi_version(private_version ${prefix}/include)
endif()
nvl_papi_version(system_version ${PAPI_INCLUDE_DIR})
if(NOT private_version OR private_version VERSION_LESS system_version)
  nvl_add_papi_collector(papi ${PAPI_INCLUDE_DIR} ${PAPI_LIBRARY})
  return()
endif()

message(STATUS "PAPI ${system_version}, and a private copy of ${private_version}")

# The copies get sonames of their own, so the loader never gives them to a program that asks for
# libpapi or libpfm.
set(private ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/nvtxlite/papi)
set(papi libnvtxlite-papi.so)
set(pfm libnvtxlite-pfm.so)
set(patchelf ${prefix}/bin/patchelf)
file(MAKE_DIRECTORY ${private})
add_custom_command(
  OUTPUT ${private}/${papi} ${private}/${pfm} WORKING_DIRECTORY ${private} VERBATIM
  DEPENDS ${prefix}/lib/libpapi.so ${prefix}/lib/libpfm.so
  COMMAND ${patchelf} --set-soname ${pfm} --output ${pfm} ${prefix}/lib/libpfm.so
  COMMAND ${patchelf} --set-soname ${papi} --output ${papi} ${prefix}/lib/libpapi.so
  COMMAND ${patchelf} --replace-needed libpfm.so.4 ${pfm} ${papi})
add_custom_target(nvl_private_papi DEPENDS ${private}/${papi})
install(FILES ${private}/${papi} ${private}/${pfm}
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/nvtxlite/papi)

nvl_add_papi_collector(papi-system ${PAPI_INCLUDE_DIR} ${PAPI_LIBRARY})
nvl_add_papi_collector(papi-private ${prefix}/include ${private}/${papi})
add_dependencies(nvl_papi-private nvl_private_papi)
set_property(TARGET nvl_papi-private APPEND PROPERTY INSTALL_RPATH $ORIGIN/papi)
add_subdirectory(chooser)
