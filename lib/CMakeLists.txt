# Everything that needs only libc and zstd. Each consumer links just the objects that it uses.
nvl_sources(core_sources base record drain trace stream)
add_library(nvl_core STATIC ${core_sources})
target_link_libraries(nvl_core PUBLIC PkgConfig::ZSTD Threads::Threads ${CMAKE_DL_LIBS} m)
target_compile_definitions(nvl_core PRIVATE NVL_BIN_TO_LIB="${NVL_BIN_TO_LIB}"
                           NVL_CONFIGURED_LIBDIR="${CMAKE_INSTALL_FULL_LIBDIR}")

if(NVTXLITE_TOOLS)
  nvl_add_subdirectories()
endif()
