# Turning addresses and mangled names into what a person reads. For reading traces only.
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw)

nvl_sources(sources .)
add_library(nvl_symbols STATIC ${sources})
target_link_libraries(nvl_symbols PUBLIC nvl_core
                      PRIVATE PkgConfig::DW $<TARGET_NAME_IF_EXISTS:nvl_cufilt>)

# conda-forge has libiberty only among its compiler's own files.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
get_filename_component(compiler_folder "${libgcc}" DIRECTORY)
find_library(IBERTY_LIBRARY iberty PATHS ${compiler_folder})
if(IBERTY_LIBRARY)
  target_link_libraries(nvl_symbols PRIVATE ${IBERTY_LIBRARY})
  target_compile_definitions(nvl_symbols PRIVATE NVL_HAVE_IBERTY)
else()
  # libstdc++ has its demangler for C++.
  message(STATUS "No libiberty (libiberty-dev): Rust's names will stay mangled")
  target_link_libraries(nvl_symbols PRIVATE -l:libstdc++.so.6)
endif()
