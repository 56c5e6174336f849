# The viewer's page, when pip or `python -m build` drives the build. An sdist carries it built, as
# python/viewer.html, so that making a wheel from one needs no Node.js.
set(built_page ${PROJECT_SOURCE_DIR}/python/viewer.html)
set(esbuild ${PROJECT_SOURCE_DIR}/node_modules/esbuild)
find_program(NODE node HINTS ${PROJECT_SOURCE_DIR}/.deps/tools/bin)
find_program(NPM npm)
if(NPM AND NOT EXISTS ${esbuild} AND NOT EXISTS ${built_page})
  execute_process(COMMAND ${NPM} ci --ignore-scripts WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
if(SKBUILD_STATE STREQUAL sdist AND NODE AND EXISTS ${esbuild})
  execute_process(COMMAND ${NODE} bundle.js ${built_page} COMMAND_ERROR_IS_FATAL ANY
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tools/viewer)
endif()
