# Builds with the compilers and libraries of the conda environment that scripts/package makes, and
# with none of this machine's. Its sysroot has glibc 2.28.
set(NVL_BUNDLE_FROM $ENV{NVL_BUNDLE_FROM} CACHE PATH "The conda environment")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES NVL_BUNDLE_FROM)
set(triplet ${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)

set(CMAKE_C_COMPILER ${NVL_BUNDLE_FROM}/bin/${triplet}-gcc)
set(CMAKE_CXX_COMPILER ${NVL_BUNDLE_FROM}/bin/${triplet}-g++)
set(NVTXLITE_NVCC_HOST ${NVL_BUNDLE_FROM}/bin/${triplet}-g++ CACHE STRING "nvcc's host compiler")
set(CUDAToolkit_ROOT ${NVL_BUNDLE_FROM})

set(CMAKE_PREFIX_PATH ${NVL_BUNDLE_FROM})
set(CMAKE_FIND_ROOT_PATH ${NVL_BUNDLE_FROM} ${NVL_BUNDLE_FROM}/${triplet}/sysroot)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${NVL_BUNDLE_FROM}/lib/pkgconfig)
unset(ENV{PKG_CONFIG_PATH})
set(ENV{PAPI_PATH} ${NVL_BUNDLE_FROM})
