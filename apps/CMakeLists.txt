add_subdirectory(les)
add_subdirectory(whorl)
