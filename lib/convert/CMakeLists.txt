# Traces to other tools' formats.
nvl_sources(sources .)
add_library(nvl_convert STATIC ${sources})
target_link_libraries(nvl_convert PUBLIC nvl_core PRIVATE nvl_analysis nvl_symbols)
