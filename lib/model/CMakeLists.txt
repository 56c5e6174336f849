nvl_sources(sources .)
add_library(nvl_model STATIC ${sources})
target_link_libraries(nvl_model PUBLIC nvl_import)
