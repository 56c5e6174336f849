# The model's tables as SQLite's virtual tables.
pkg_check_modules(SQL REQUIRED IMPORTED_TARGET sqlite3)

nvl_sources(sources .)
add_library(nvl_sql STATIC ${sources})
target_link_libraries(nvl_sql PUBLIC nvl_report PRIVATE PkgConfig::SQL)
