# Each target is a libFuzzer program in the build that scripts/fuzz makes. In any other it replays
# the files that it is given.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(nvl_add_fuzz_target name)
  add_executable(fuzz_${name} ${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_compile_definitions(fuzz_${name} PRIVATE
                             NVL_BUILD_LIBDIR="${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}")
  if(CMAKE_C_FLAGS MATCHES fuzzer-no-link)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE replay.c)
  endif()
endfunction()

if(NVTXLITE_TOOLS)
  nvl_add_fuzz_target(trace nvl_view)
  nvl_add_fuzz_target(json nvl_view)
  nvl_add_fuzz_target(database nvl_view sqlite3)
endif()
nvl_add_fuzz_target(arena nvl_core)
target_link_options(fuzz_arena PRIVATE LINKER:--wrap=nvl_clock_now LINKER:--wrap=nvl_clock_pair)

add_executable(snapshot snapshot.c)
target_link_libraries(snapshot PRIVATE nvl_core)
