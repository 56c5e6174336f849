# Other tools' profiles to traces, and lists of files to one trace.
pkg_check_modules(IMPORT REQUIRED IMPORTED_TARGET sqlite3 zlib)

nvl_sources(sources . importers)
add_library(nvl_import STATIC ${sources})
target_link_libraries(nvl_import PUBLIC nvl_symbols PRIVATE PkgConfig::IMPORT)
add_subdirectory(parsers)
# The module is looked for beside libnvtxlite.so.
add_dependencies(nvl_import nvl_parsers nvtxlite)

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
target_include_directories(nvl_import PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
