# nvtxlite.papi. It links no PAPI, and loads one when it is imported. collectors/papi has looked for
# the headers; sde_lib.h came with PAPI 7.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import numpy; print(numpy.get_include())"
                OUTPUT_VARIABLE numpy_headers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT EXISTS ${PAPI_INCLUDE_DIR}/sde_lib.h OR NOT numpy_headers)
  message(STATUS "nvtxlite.papi is left out: it needs NumPy, and PAPI 7's headers (libpapi-dev)")
  return()
endif()

set(shared calls.c descriptors.c diagnose.c scaler.c sde.c stand_in.c)
list(TRANSFORM shared PREPEND ${PROJECT_SOURCE_DIR}/collectors/papi/)
nvl_python_module(papi/_papi.pyx SOURCES papi/forward.c LIBRARIES nvl_core)
target_sources(nvl_python_papi PRIVATE ${shared})
target_include_directories(nvl_python_papi PRIVATE ${PROJECT_SOURCE_DIR}/collectors/papi)
target_include_directories(nvl_python_papi SYSTEM PRIVATE ${PAPI_INCLUDE_DIR} ${numpy_headers})
target_compile_definitions(nvl_python_papi PRIVATE NVL_HAVE_SDE
                           NPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION)
target_link_options(nvl_python_papi PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/nvtxlite/papi/exports.map)
