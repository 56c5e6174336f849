nvl_sources(sources .)
add_executable(nvtxlite_cli ${sources})
set_target_properties(nvtxlite_cli PROPERTIES OUTPUT_NAME nvtxlite)
target_link_libraries(nvtxlite_cli PRIVATE nvl_analysis nvl_convert nvl_view
                      $<TARGET_NAME_IF_EXISTS:nvl_symbols>)
install(TARGETS nvtxlite_cli)
