# Traces in other tools' formats, and as Arrow's columns for the Python package.
pkg_check_modules(EXPORT REQUIRED IMPORTED_TARGET sqlite3)

nvl_sources(sources . arrow exporters timeline)
add_library(nvl_export STATIC ${sources})
target_link_libraries(nvl_export PUBLIC nvl_report PRIVATE PkgConfig::EXPORT)
