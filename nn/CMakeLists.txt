file(GLOB sources CONFIGURE_DEPENDS *.cpp models/*.cpp)
whorl_layer(nn SOURCES ${sources} LIBRARIES nlohmann_json::nlohmann_json)
