# The manual and the licences that go with an installation. In the build of scripts/package, also
# the bundled libraries, and CPack's .deb and tarball.
set(notices ${CMAKE_CURRENT_BINARY_DIR}/copyright)
file(READ notices.txt text)
if(TARGET nvl_cufilt)
  string(APPEND text "\nThe command contains NVIDIA's libcufilt, which the CUDA Toolkit's licence does "
                     "not let you\npass on. To build without it, configure with -DCUFILT_LIBRARY=OFF.\n")
endif()
file(GLOB bundled ${PROJECT_SOURCE_DIR}/node_modules/d3-*/LICENSE
     ${PROJECT_SOURCE_DIR}/node_modules/internmap/LICENSE)
foreach(licence ${bundled})
  string(REGEX MATCH "([^/]+)/LICENSE$" unused ${licence})
  file(READ ${licence} terms)
  string(APPEND text "\n== ${CMAKE_MATCH_1}, for the viewer ==\n\n${terms}")
endforeach()
file(WRITE ${notices} "${text}")
install(FILES ${notices} ../LICENSE ../README.md TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)

if(NOT NVL_BUNDLE_FROM)
  return()
endif()

# This folder is added last, so everything else has been installed and stripped by now.
install(CODE "
  set(site_packages \"${SKBUILD_PLATLIB_DIR}\")
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${NVL_BUNDLE_FROM}/bin/python\"
                  \"${CMAKE_CURRENT_SOURCE_DIR}/bundle.py\" \"${NVL_BUNDLE_FROM}\"
                  \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" ${CMAKE_INSTALL_LIBDIR} \${site_packages})")

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "low-overhead recorder for NVTX-annotated programs")
set(CPACK_PACKAGE_DESCRIPTION "nvtxlite records a program's NVTX ranges, GPU work, CPU counters and call
stacks into one timeline file, and says where the time went. This package
has the command with its viewer, the libraries, and their headers.")
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS xdg-utils)
include(CPack)
