# The target whorl_labs builds what `./run lab` needs. Nothing here is part of `all`. See docs/guides/labs.md.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON) # the students' copy takes these files as they are
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O1>)

add_library(whorl_lab SHARED checker/kernel_case.cpp checker/speed.cpp checker/values.cpp checker/verdict.cpp
                             checker/wrong_values.cpp)
target_link_libraries(whorl_lab PUBLIC whorl fmt::fmt PRIVATE ${CMAKE_DL_LIBS})
if(WHORL_CUDA_MODE STREQUAL "EMULATED")
  target_sources(whorl_lab PRIVATE checker/correctness.cpp checker/hooks.cpp checker/inspector.cpp)
  target_link_libraries(whorl_lab PRIVATE whorl_emulator)
  set_source_files_properties(checker/inspector.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-semantic-interposition")
else()
  target_sources(whorl_lab PRIVATE checker/emulator_absent.cpp)
endif()

add_executable(whorl-lab-check checker/main.cpp)
target_link_libraries(whorl-lab-check PRIVATE whorl_lab)

add_custom_target(whorl_labs DEPENDS whorl-lab-check whorl_program whorl-les)

# A grader is loaded after a submission, whose functions it calls.
foreach(lab autograd reduction convolution ring roofline loading)
  add_library(whorl_lab_${lab} MODULE ${lab}/grader.cpp)
  target_link_libraries(whorl_lab_${lab} PRIVATE whorl_lab Threads::Threads)
  target_compile_options(whorl_lab_${lab} PRIVATE -O0)
  add_dependencies(whorl_labs whorl_lab_${lab})
endforeach()
target_sources(whorl_lab_ring PRIVATE ring/network.cpp)

# grading/submission.py compiles submissions. This target is never built: it shows them to clang-tidy and to editors.
file(GLOB host_code */starter.cpp */solution.cpp)
add_library(whorl_lab_submissions OBJECT ${host_code})
target_link_libraries(whorl_lab_submissions PRIVATE whorl_headers)
target_compile_options(whorl_lab_submissions PRIVATE -Wno-unused -Wno-unused-parameter)
if(WHORL_CUDA_MODE STREQUAL "EMULATED")
  file(GLOB device_code */starter.cu */solution.cu)
  target_sources(whorl_lab_submissions PRIVATE ${device_code})
  target_include_directories(whorl_lab_submissions PRIVATE emulation)
  set_source_files_properties(${device_code} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
                              "-Wno-unknown-pragmas;-include;${CMAKE_CURRENT_SOURCE_DIR}/emulation/device_prelude.h")
endif()
