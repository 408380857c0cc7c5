include(${CMAKE_CURRENT_LIST_DIR}/PlainLibrary.cmake)
whorl_find_plain(FFTW fftw3.h fftw3)
