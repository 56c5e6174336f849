# The examples use the stock NVTX headers and link nothing of nvtxlite: run one with
#   build/bin/nvtxlite build/examples/pipeline
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

nvl_sources(sources .)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE nvl_nvtx_headers Threads::Threads
                        ${CMAKE_DL_LIBS} m)
endforeach()

nvl_add_subdirectories()
