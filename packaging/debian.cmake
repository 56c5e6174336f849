# CPack runs this on the installed files, before it packs them. It fits them to Debian.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()
set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)
set(control ${CPACK_TOPLEVEL_DIRECTORY}/debian)

# Debian's CUDA packages own /usr/include/nvtx3. Compilers search this folder too.
execute_process(COMMAND dpkg-architecture -qDEB_HOST_MULTIARCH OUTPUT_VARIABLE triplet
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(MAKE_DIRECTORY ${usr}/include/${triplet})
file(RENAME ${usr}/include/nvtx3 ${usr}/include/${triplet}/nvtx3)
file(RENAME ${usr}/share/zsh/site-functions ${usr}/share/zsh/vendor-completions)
file(REMOVE ${usr}/share/doc/nvtxlite/LICENSE)

# libnvToolsExt.so.1 is not among these, so no package will expect it of this one.
file(WRITE ${control}/shlibs "libnvtxlite 1 nvtxlite (>= ${CPACK_PACKAGE_VERSION})\n"
                             "libnvtxlite-trace 1 nvtxlite (>= ${CPACK_PACKAGE_VERSION})\n")
file(WRITE ${control}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/shlibs ${control}/triggers)

# The maintainer is whoever makes the package, named as for Debian's own tools.
set(CPACK_DEBIAN_PACKAGE_MAINTAINER nvtxlite)
if(DEFINED ENV{DEBFULLNAME} AND DEFINED ENV{DEBEMAIL})
  set(CPACK_DEBIAN_PACKAGE_MAINTAINER "$ENV{DEBFULLNAME} <$ENV{DEBEMAIL}>")
endif()
