# gpu-check and the programs that it records. Without NVTXLITE_GPU_CHECK they are not installed, and
# only the target `gpu_check` builds them.
option(NVTXLITE_GPU_CHECK "Build and install gpu-check, whose programs need nvcc" OFF)

set(destination libexec/nvtxlite/gpu-check)
set(programs ${PROJECT_BINARY_DIR}/${destination})
set(bench ${PROJECT_SOURCE_DIR}/bench/programs)

find_program(NVTXLITE_NVCC nvcc HINTS ${nvidia_roots} PATH_SUFFIXES bin DOC "nvcc, for gpu-check")
if(NVTXLITE_GPU_CHECK AND NOT (NVTXLITE_NVCC AND TARGET nvl_cupti_headers))
  message(FATAL_ERROR "NVTXLITE_GPU_CHECK needs nvcc and CUPTI's headers. Set CUDAToolkit_ROOT to "
                      "a CUDA Toolkit, or turn the option off.")
endif()
# A source distribution has no bench/.
if(NOT NVTXLITE_GPU_CHECK AND NOT (TARGET nvl_cupti_headers AND EXISTS ${bench}))
  return()
endif()

add_executable(gpu_check_ranges EXCLUDE_FROM_ALL ranges.c)
target_include_directories(gpu_check_ranges PRIVATE ${bench})
target_compile_definitions(gpu_check_ranges PRIVATE COUNTER_IS_TRUSTED)
target_link_libraries(gpu_check_ranges PRIVATE nvl_nvtx_headers ${CMAKE_DL_LIBS})
set_target_properties(gpu_check_ranges PROPERTIES OUTPUT_NAME ranges
                      RUNTIME_OUTPUT_DIRECTORY ${programs})

# Its CUPTI symbols stay undefined: gpu-check preloads the libcupti that the machine has.
add_library(gpu_check_client MODULE EXCLUDE_FROM_ALL ${bench}/bare_cupti.c)
target_link_libraries(gpu_check_client PRIVATE nvl_cupti_headers)
set_target_properties(gpu_check_client PROPERTIES OUTPUT_NAME bare_cupti PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${programs})

# Machine code for every generation that nvcc knows, and PTX for later ones. Only libc is shared.
set(nvcc_flags -O2 -arch=all-major -cudart=static -Wno-deprecated-gpu-targets
               -Xcompiler=-static-libstdc++,-static-libgcc,-idirafter,${NVTX_INCLUDE_DIR})
set(NVTXLITE_NVCC_HOST "$ENV{CXX}" CACHE STRING "nvcc's host compiler, if not its default")
if(NVTXLITE_NVCC_HOST)
  list(APPEND nvcc_flags -ccbin ${NVTXLITE_NVCC_HOST})
endif()
set(cuda_programs)
if(NVTXLITE_NVCC)
  file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.cu)
  foreach(source ${examples} ${bench}/launches.cu ${CMAKE_CURRENT_SOURCE_DIR}/scenarios.cu)
    get_filename_component(name ${source} NAME_WE)
    add_custom_command(OUTPUT ${programs}/${name} DEPENDS ${source} VERBATIM
                       COMMAND ${NVTXLITE_NVCC} ${nvcc_flags} ${source} -o ${programs}/${name})
    list(APPEND cuda_programs ${programs}/${name})
  endforeach()
  file(MAKE_DIRECTORY ${programs})
endif()

add_custom_target(gpu_check DEPENDS ${cuda_programs})
add_dependencies(gpu_check gpu_check_ranges gpu_check_client)

if(NVTXLITE_GPU_CHECK)
  set_target_properties(gpu_check PROPERTIES EXCLUDE_FROM_ALL OFF)
  install(PROGRAMS gpu-check TYPE BIN)
  install(PROGRAMS ${cuda_programs} $<TARGET_FILE:gpu_check_ranges> $<TARGET_FILE:gpu_check_client>
          DESTINATION ${destination})
  install(DIRECTORY gpu_check DESTINATION ${destination}
          FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
endif()
