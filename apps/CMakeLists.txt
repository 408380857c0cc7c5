add_subdirectory(les)
add_subdirectory(whorl)
add_subdirectory(examples)
