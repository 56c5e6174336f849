# The build of scripts/package, whose result needs only glibc. packaging/toolchain.cmake has set
# NVL_BUNDLE_FROM, and packaging/bundle.py adds the shared libraries afterwards.

# The recorder is loaded into programs that may have a zstd of their own.
set_property(TARGET PkgConfig::NVL_ZSTD PROPERTY INTERFACE_LINK_LIBRARIES
             ${NVL_BUNDLE_FROM}/lib/libzstd.a)
add_link_options(LINKER:--exclude-libs,libzstd.a LINKER:--as-needed)
link_directories(${NVL_BUNDLE_FROM}/lib)

# The CUDA Toolkit's licence lists the files that may be passed on, and libcufilt.a is not one.
set(CUFILT_LIBRARY OFF)

# No path of this machine goes into the packages.
set(CMAKE_SKIP_INSTALL_RPATH ON)
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -ffile-prefix-map=${NVL_BUNDLE_FROM}=.)
