add_executable(custom_trainer custom_trainer.cpp)
target_link_libraries(custom_trainer PRIVATE whorl::whorl)
