nvl_sources(sources .)
add_executable(nvtxlite_cli ${sources})
set_target_properties(nvtxlite_cli PROPERTIES OUTPUT_NAME nvtxlite)
target_link_libraries(nvtxlite_cli PRIVATE nvl_sql nvl_view)
install(TARGETS nvtxlite_cli)

# The command writes its own man page.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "The man page is left out: a cross build needs CMAKE_CROSSCOMPILING_EMULATOR "
                 "for it. `nvtxlite --man` prints it.")
else()
  add_custom_command(OUTPUT nvtxlite.1.gz DEPENDS nvtxlite_cli VERBATIM
                     COMMAND nvtxlite_cli --man > nvtxlite.1 COMMAND gzip -9nf nvtxlite.1)
  add_custom_target(nvl_man ALL DEPENDS nvtxlite.1.gz)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/nvtxlite.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
