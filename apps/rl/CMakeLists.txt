# The learning itself and its log, which whorl-les and the tests also link.
set(learning command_template.cpp learner.cpp metrics_log.cpp networks.cpp ppo.cpp reference.cpp start_states.cpp)
add_library(whorl_rl STATIC ${learning})
target_link_libraries(whorl_rl PUBLIC whorl fmt::fmt PRIVATE nlohmann_json::nlohmann_json)

# `whorl rl`, which runs the solvers and keeps the run's files.
add_library(whorl_rl_subcommand OBJECT command.cpp environment.cpp episode_queue.cpp input_files.cpp report.cpp
                                       settings.cpp solver_pool.cpp trainer.cpp)
target_link_libraries(whorl_rl_subcommand PUBLIC whorl_rl PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(whorl_rl_subcommand PRIVATE -O0)

add_executable(whorl-guard guard.cpp)
whorl_unity_build(whorl_rl whorl_rl_subcommand)
