add_subdirectory(rl)
add_subdirectory(les)
add_subdirectory(whorl)
add_subdirectory(examples)
if(PROJECT_IS_TOP_LEVEL AND NOT WHORL_SANITIZE)
  add_subdirectory(labs EXCLUDE_FROM_ALL)
endif()

if(WHORL_SANITIZE)
  set_target_properties(adversarial custom_loss custom_op film transformer vae workflow PROPERTIES EXCLUDE_FROM_ALL ON) # no test runs them in this tree
endif()
