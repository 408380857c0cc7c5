// Whorl's command line, for a program that adds models of its own. Link `whorl::cli`.
#pragma once

namespace whorl {

/// Does what the `whorl` program does, and returns its exit status. Call it from `main`, after `nn::register_model`.
int run_command_line(int argc, char** argv);

}  // namespace whorl
