set(NVTXLITE_ZSH_DIR zsh/site-functions CACHE STRING "Folder for zsh's completion, under share")
install(FILES nvtxlite.bash RENAME nvtxlite
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES nvtxlite.zsh RENAME _nvtxlite DESTINATION ${CMAKE_INSTALL_DATADIR}/${NVTXLITE_ZSH_DIR})
install(FILES nvtxlite.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
