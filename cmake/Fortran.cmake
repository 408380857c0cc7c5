# Users compile capi/whorl.f90 with their solver's compiler, so only the tests look for one.

if(WHORL_TESTS)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
  else()
    unset(CMAKE_Fortran_COMPILER CACHE) # so that one that is installed later is found
    message(STATUS "Whorl: there is no Fortran compiler, so the Fortran module will NOT be tested")
  endif()
endif()
