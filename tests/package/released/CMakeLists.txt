# The README's program and the three examples as commit 288d2e5 released them. Never edit them: users' programs look
# like these, and must go on compiling.
cmake_minimum_required(VERSION 3.22)
project(released LANGUAGES CXX)
find_package(whorl 0.1 REQUIRED)

foreach(program IN ITEMS readme custom_trainer custom_loss)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE whorl::whorl)
endforeach()

add_executable(custom_op)
whorl_add_kernels(custom_op custom_op.cu)
