# Turning addresses and mangled names into what a person reads. For reading traces only.
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE_DIR libiberty/demangle.h REQUIRED)

nvl_sources(sources .)
add_library(nvl_symbols STATIC ${sources})
target_include_directories(nvl_symbols SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
target_link_libraries(nvl_symbols PUBLIC nvl_core
                      PRIVATE PkgConfig::DW ${IBERTY_LIBRARY} $<TARGET_NAME_IF_EXISTS:nvl_cufilt>)
