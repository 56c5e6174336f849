# Events and reports as columns in Arrow's layout, for the Python package.
nvl_sources(sources .)
add_library(nvl_frame STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(nvl_frame PUBLIC nvl_convert nvl_analysis)
