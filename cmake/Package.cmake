# What users of the libraries get: their flags, the headers, a CMake package and pkg-config files.
# Every path is relative, so an installation can be moved.
include(CMakePackageConfigHelpers)

foreach(target nvtxlite nvtxlite_static nvtxlite_trace)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
foreach(target nvtxlite nvtxlite_static)
  # The stock headers call dlopen.
  target_link_libraries(${target} INTERFACE $<BUILD_INTERFACE:nvl_nvtx_headers> ${CMAKE_DL_LIBS})
endforeach()

# A program whose NVTX calls are all in its libraries refers to nothing of ours, and a linker that
# drops unused libraries would drop us. The state is restored, so its other libraries are as before.
# It is no link option, which would come first: the library must be able to come last.
target_link_libraries(nvtxlite INTERFACE
  "-Wl,--push-state,--no-as-needed,$<TARGET_LINKER_FILE:$<TARGET_NAME:nvtxlite>>,--pop-state")

# The first pulls the recorder out of the archive; the second lets shared objects reach it.
set(static_flags -Wl,-u,InitializeInjectionNvtx2,--export-dynamic-symbol=InitializeInjectionNvtx2)
string(APPEND static_flags ,--export-dynamic-symbol=InitializeInjectionNvtxExtension)
target_link_options(nvtxlite_static INTERFACE ${static_flags})
if(NOT NVL_BUNDLE_FROM) # where packaging/bundle.py adds zstd to the archive
  set(zstd -lzstd)
endif()
target_link_libraries(nvtxlite_static INTERFACE $<BUILD_INTERFACE:PkgConfig::NVL_ZSTD>
                      $<INSTALL_INTERFACE:${zstd}> pthread m)

# The same names for a project that adds this one as a subdirectory.
add_library(nvtxlite::nvtxlite ALIAS nvtxlite)
add_library(nvtxlite::static ALIAS nvtxlite_static)
add_library(nvtxlite::trace ALIAS nvtxlite_trace)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/nvtxlite)
install(TARGETS nvtxlite nvtxlite_static nvtxlite_trace EXPORT nvtxlite
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/nvtxlite TYPE INCLUDE)
install(EXPORT nvtxlite NAMESPACE nvtxlite:: FILE nvtxliteConfig.cmake
        DESTINATION ${package_folder})
write_basic_package_version_file(nvtxliteConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/nvtxliteConfigVersion.cmake DESTINATION ${package_folder})

# NVTX's headers too, so that a program can be annotated on a machine with no toolkit. Conda links
# to the files, and a link would not outlive its environment.
file(GLOB_RECURSE nvtx_headers RELATIVE ${NVTX_INCLUDE_DIR} FOLLOW_SYMLINKS
     ${NVTX_INCLUDE_DIR}/nvtx3/*)
foreach(header ${nvtx_headers})
  get_filename_component(file ${NVTX_INCLUDE_DIR}/${header} REALPATH)
  get_filename_component(folder ${header} DIRECTORY)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/${folder})
endforeach()

file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(nvl_pkg_config name description libs)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/package.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
nvl_pkg_config(nvtxlite "${PROJECT_DESCRIPTION}"
               "-lnvtxlite -Wl,--push-state,--no-as-needed,\${libdir}/libnvtxlite.so,--pop-state -ldl")
nvl_pkg_config(nvtxlite-static "The recorder of nvtxlite, linked into the program"
               "${static_flags} -l:libnvtxlite.a ${zstd} -ldl -lm -pthread")
nvl_pkg_config(nvtxlite-trace "Reader and writer of nvtxlite traces" -lnvtxlite-trace)
