find_package(benchmark REQUIRED)

add_executable(whorl_kernel_bench calls.cpp kernels.cpp)
set_target_properties(whorl_kernel_bench PROPERTIES OUTPUT_NAME whorl-kernel-bench)
target_link_libraries(whorl_kernel_bench PRIVATE whorl benchmark::benchmark fmt::fmt)
target_compile_options(whorl_kernel_bench PRIVATE -O0) # the work is done in the library
whorl_unity_build(whorl_kernel_bench)
