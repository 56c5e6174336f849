# The module that wraps simdjson and libarchive; see parsers.h.
enable_language(CXX)
find_package(simdjson CONFIG REQUIRED)
find_package(LibArchive REQUIRED)

add_library(nvl_parsers MODULE archive.c json.cpp)
set_target_properties(nvl_parsers PROPERTIES PREFIX "" OUTPUT_NAME parsers CXX_STANDARD 17
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/nvtxlite)
# Without these, simdjson checks its caller at every step.
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS "-O2;-DNDEBUG")
target_link_libraries(nvl_parsers PRIVATE nvl_core simdjson::simdjson LibArchive::LibArchive)
target_link_options(nvl_parsers PRIVATE LINKER:--as-needed)
install(TARGETS nvl_parsers DESTINATION ${CMAKE_INSTALL_LIBDIR}/nvtxlite)
