# Turning addresses and mangled names into what a person reads. For reading traces only.
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw)

nvl_sources(sources .)
add_library(nvl_symbols STATIC ${sources})
target_link_libraries(nvl_symbols PUBLIC nvl_core
                      PRIVATE PkgConfig::DW $<TARGET_NAME_IF_EXISTS:nvl_cufilt>)

find_library(IBERTY_LIBRARY iberty)
find_path(IBERTY_INCLUDE_DIR libiberty/demangle.h)
if(IBERTY_LIBRARY AND IBERTY_INCLUDE_DIR)
  target_include_directories(nvl_symbols SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
  target_link_libraries(nvl_symbols PRIVATE ${IBERTY_LIBRARY})
  target_compile_definitions(nvl_symbols PRIVATE NVL_HAVE_IBERTY)
else()
  # conda-forge has none. libstdc++ has its demangler for C++.
  message(STATUS "No libiberty (libiberty-dev): Rust's names will stay mangled")
  target_link_libraries(nvl_symbols PRIVATE -l:libstdc++.so.6)
endif()
