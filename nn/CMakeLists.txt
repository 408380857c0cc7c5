file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
whorl_layer(nn SOURCES ${sources} LIBRARIES nlohmann_json::nlohmann_json)
