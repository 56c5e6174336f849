set(places ${ITT_ROOT} $ENV{VTUNE_PROFILER_DIR}/sdk $ENV{VTUNE_PROFILER_DIR})
find_path(ITT_INCLUDE_DIR ittnotify.h HINTS ${places} PATH_SUFFIXES include)
find_library(ITT_LIBRARY ittnotify HINTS ${places} PATH_SUFFIXES lib64 lib)
if(NOT ITT_INCLUDE_DIR OR NOT ITT_LIBRARY)
  message(STATUS "No ITT SDK (set ITT_ROOT): leaving out the collector for -t itt")
  return()
endif()

nvl_add_collector(itt)
target_include_directories(nvl_itt SYSTEM PRIVATE ${ITT_INCLUDE_DIR})
target_link_libraries(nvl_itt PRIVATE ${ITT_LIBRARY})
# The program may have a copy of Intel's stub too.
target_link_options(nvl_itt PRIVATE LINKER:--exclude-libs,ALL)
