whorl_test(rl SOURCES episode_test.cpp inputs_test.cpp learner_test.cpp ppo_test.cpp program_test.cpp verdict_test.cpp
           LIBRARIES whorl_rl whorl_les whorl_test_program)
add_dependencies(rl_test whorl-les)
