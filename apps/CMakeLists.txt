add_subdirectory(rl)
add_subdirectory(les)
add_subdirectory(whorl)
add_subdirectory(examples)
