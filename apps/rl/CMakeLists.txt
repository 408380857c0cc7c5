# What `whorl rl` computes. The parts that deal with processes and files are in apps/whorl/rl.
add_library(whorl_rl STATIC command.cpp learner.cpp networks.cpp ppo.cpp reference.cpp start_states.cpp)
target_link_libraries(whorl_rl PUBLIC whorl fmt::fmt)

add_executable(whorl-guard guard.cpp)
