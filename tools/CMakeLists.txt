nvl_add_subdirectories()
