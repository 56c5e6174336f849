# libnvToolsExt.so.1, for old binaries. Like NVIDIA's, it holds no tool: only the exported functions.
# It has a folder of its own, so that it hides NVIDIA's only for those who ask.
add_library(nvl_legacy SHARED ../exports.c)
target_compile_definitions(nvl_legacy PRIVATE NVL_LEGACY)
set_target_properties(nvl_legacy PROPERTIES OUTPUT_NAME nvToolsExt SOVERSION 1
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/nvtxlite/legacy)
target_link_libraries(nvl_legacy PRIVATE nvl_nvtx_headers ${CMAKE_DL_LIBS})
target_link_options(nvl_legacy PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS nvl_legacy DESTINATION ${CMAKE_INSTALL_LIBDIR}/nvtxlite/legacy)
