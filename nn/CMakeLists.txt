file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
whorl_layer(nn SOURCES ${sources} LIBRARIES ISAL::isal nlohmann_json::nlohmann_json Protozero::protozero)
