# Everything that needs only libc and zstd. Each consumer links just the objects that it uses.
nvl_sources(core_sources base record drain trace stream)
add_library(nvl_core STATIC ${core_sources})
target_link_libraries(nvl_core PUBLIC PkgConfig::ZSTD Threads::Threads ${CMAKE_DL_LIBS} m)
target_compile_definitions(nvl_core PRIVATE NVL_BIN_TO_LIB="${NVL_BIN_TO_LIB}"
                           NVL_CONFIGURED_LIBDIR="${CMAKE_INSTALL_FULL_LIBDIR}")

# The public reader and writer.
add_library(nvtxlite_trace SHARED trace/open.c trace/scan.c trace/trace.c trace/writer.c)
set_target_properties(nvtxlite_trace PROPERTIES OUTPUT_NAME nvtxlite-trace EXPORT_NAME trace
                      SOVERSION 1)
target_link_libraries(nvtxlite_trace PRIVATE nvl_core)
target_link_options(nvtxlite_trace PRIVATE LINKER:--as-needed
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/trace/exports.map)
install(TARGETS nvtxlite_trace)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/nvtxlite TYPE INCLUDE)

if(NVTXLITE_TOOLS)
  nvl_add_subdirectories()
endif()
