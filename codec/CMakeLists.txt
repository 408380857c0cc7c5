file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
whorl_layer(codec SOURCES ${sources} LIBRARIES Deflate::deflate hwy::hwy nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)

# A fused multiply-add rounds once where the format rounds twice.
target_compile_options(whorl_codec PRIVATE -ffp-contract=off)
target_compile_options(whorl_codec PRIVATE -fno-trapping-math) # changes no value, and lets loops vectorise
target_compile_definitions(whorl_codec PRIVATE ${WHORL_SIMD_TARGETS})
