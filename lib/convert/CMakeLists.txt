# Other tools' profiles to traces, and traces to other tools' formats.
pkg_check_modules(CONVERT REQUIRED IMPORTED_TARGET sqlite3 yajl zlib)

nvl_sources(sources . exporters importers timeline)
add_library(nvl_convert STATIC ${sources})
target_link_libraries(nvl_convert PUBLIC nvl_core
                      PRIVATE nvl_analysis nvl_symbols PkgConfig::CONVERT)

# nvprof stores a CUDA call as a number. CUPTI's headers have the names.
foreach(api runtime driver)
  set(header ${CUPTI_INCLUDE_DIR}/cupti_${api}_cbid.h)
  set(entries "")
  if(EXISTS ${header})
    file(STRINGS ${header} entries REGEX "_TRACE_CBID_[_a-z][A-Za-z0-9_]* *= *[0-9]+")
    list(TRANSFORM entries REPLACE ".*_TRACE_CBID_([A-Za-z0-9_]+) *= *([0-9]+).*" "[\\2] = \"\\1\",")
    list(JOIN entries "\n" entries)
  endif()
  file(CONFIGURE OUTPUT ${api}_calls.def CONTENT "${entries}\n")
endforeach()
target_include_directories(nvl_convert PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
