include(${CMAKE_CURRENT_LIST_DIR}/PlainLibrary.cmake)
whorl_find_plain(Blosc blosc.h blosc)
