add_subdirectory(les)
