#include <whorl/cli.h>

int main(int argc, char** argv) { return whorl::run_command_line(argc, argv); }
