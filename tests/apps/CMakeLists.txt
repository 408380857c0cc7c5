add_library(whorl_test_program STATIC program.cpp)
target_link_libraries(whorl_test_program PUBLIC whorl_test_expected nlohmann_json::nlohmann_json)
set_source_files_properties(program.cpp PROPERTIES COMPILE_DEFINITIONS
                            "WHORL_MPIEXEC=\"${MPIEXEC_EXECUTABLE}\";WHORL_MPI_LEAKS=\"${WHORL_MPI_LEAKS}\"")
add_dependencies(whorl_test_program whorl_program whorl_kernel_bench custom_trainer)

whorl_test(program SLOW SOURCES flags_test.cpp inference_test.cpp library_test.cpp surrogates_test.cpp train_test.cpp workflows_test.cpp
           LIBRARIES whorl_test_program)
whorl_test(program_ranks SLOW SOURCES bytes_test.cpp profile_test.cpp ranks_test.cpp LIBRARIES whorl_test_program)
whorl_test(progress SOURCES progress_test.cpp)
