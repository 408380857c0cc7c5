file(GLOB sources CONFIGURE_DEPENDS *.cpp models/*.cpp)
whorl_layer(nn SOURCES ${sources})
