cmake_minimum_required(VERSION 3.20)
project(nvtxlite VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Low-overhead NVTX recorder with its own collector")

option(NVTXLITE_TOOLS "Build the command, which needs more libraries than recording does" ON)
option(NVTXLITE_EXAMPLES "Build the examples" ON)
option(NVTXLITE_TESTS "Build the tests and benchmarks" OFF)
option(NVTXLITE_WERROR "Treat warnings as errors" OFF)
option(NVTXLITE_PYTHON "Build the Python package, if Cython is found" ${NVTXLITE_TESTS})

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Folder for libraries, under the prefix")
include(GNUInstallDirs)
file(RELATIVE_PATH NVL_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

# The build tree is laid out like an installation, so the command runs from either.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE NVL_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections $<$<BOOL:${NVTXLITE_WERROR}>:-Werror>)
add_link_options(LINKER:--gc-sections)
include_directories(include lib)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
include(cmake/Nvidia.cmake)

# Sets `out` to the C files of the given folders, so a new file needs no line here.
function(nvl_sources out)
  list(TRANSFORM ARGN APPEND /*.c)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(${out} ${sources} PARENT_SCOPE)
endfunction()

# Adds each folder under the current one that has a CMakeLists.txt.
function(nvl_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list ${lists})
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()

if(NVTXLITE_TESTS)
  enable_testing()
endif()
add_subdirectory(lib)
add_subdirectory(collectors)
if(NVTXLITE_TOOLS)
  add_subdirectory(tools)
endif()
# A sanitizer's runtime cannot be loaded into a Python that was built without it.
if(NVTXLITE_PYTHON AND NVTXLITE_TOOLS AND NOT CMAKE_C_FLAGS MATCHES -fsanitize)
  add_subdirectory(python)
endif()
if(NVTXLITE_EXAMPLES OR NVTXLITE_TESTS)
  add_subdirectory(examples)
endif()
if(NVTXLITE_TESTS)
  add_subdirectory(tests)
endif()
