nvl_sources(sources .)
add_library(nvl_analysis STATIC ${sources})
target_link_libraries(nvl_analysis PUBLIC nvl_core $<TARGET_NAME_IF_EXISTS:nvl_symbols>)
