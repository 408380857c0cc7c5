# Runs during `cmake --install`, so that it sees the headers as they are then.

# Installs the given headers of a source tree, and all of Whorl's that they include.
function(whorl_install_headers tree destination)
  cmake_path(ABSOLUTE_PATH destination BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
  set(waiting ${ARGN})
  set(done "")
  while(waiting)
    list(POP_FRONT waiting header)
    list(APPEND done ${header})
    cmake_path(GET header PARENT_PATH folder)
    file(INSTALL "${tree}/${header}" DESTINATION "${destination}/${folder}" TYPE FILE)

    file(STRINGS "${tree}/${header}" included REGEX "^#include <whorl/")
    list(TRANSFORM included REPLACE "^#include <whorl/([^>]+)>.*" "\\1")
    list(APPEND waiting ${included})
    list(REMOVE_ITEM waiting ${done})
  endwhile()
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()
