# CPack runs this on the installed files, before it packs them. It fits them to Debian.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()
set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)
set(control ${CPACK_TOPLEVEL_DIRECTORY}/debian)

function(run out)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY}
                  OUTPUT_VARIABLE text OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${out} "${text}" PARENT_SCOPE)
endfunction()

# Debian's CUDA packages own /usr/include/nvtx3. Compilers search this folder too.
run(triplet dpkg-architecture -qDEB_HOST_MULTIARCH)
file(MAKE_DIRECTORY ${usr}/include/${triplet})
file(RENAME ${usr}/include/nvtx3 ${usr}/include/${triplet}/nvtx3)
file(RENAME ${usr}/share/zsh/site-functions ${usr}/share/zsh/vendor-completions)
file(REMOVE ${usr}/share/doc/nvtxlite/LICENSE)

# libnvToolsExt.so.1 is not among these, so no package will expect it of this one.
file(WRITE ${control}/shlibs "libnvtxlite 1 nvtxlite (>= ${CPACK_PACKAGE_VERSION})\n"
                             "libnvtxlite-trace 1 nvtxlite (>= ${CPACK_PACKAGE_VERSION})\n")
file(WRITE ${control}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/shlibs ${control}/triggers)

# Modules are loaded on demand, and `doctor` explains one that cannot be. So what only they need is
# recommended, and the package installs on a release that has another PAPI.
file(WRITE ${control}/control "")
file(GLOB needed ${usr}/bin/* ${usr}/lib/*.so)
file(GLOB modules ${usr}/lib/nvtxlite/*.so)
run(found dpkg-shlibdeps -O --warnings=0 -dDepends ${needed} -dRecommends ${modules})
foreach(field Depends Recommends)
  string(TOUPPER ${field} name)
  if(found MATCHES "shlibs:${field}=([^\n]*)")
    set(CPACK_DEBIAN_PACKAGE_${name} "${CMAKE_MATCH_1}")
  endif()
endforeach()

# The maintainer is whoever makes the package, named as for Debian's own tools.
set(CPACK_DEBIAN_PACKAGE_MAINTAINER nvtxlite)
if(DEFINED ENV{DEBFULLNAME} AND DEFINED ENV{DEBEMAIL})
  set(CPACK_DEBIAN_PACKAGE_MAINTAINER "$ENV{DEBFULLNAME} <$ENV{DEBEMAIL}>")
endif()
