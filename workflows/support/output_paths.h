// Checking and preparing the paths that a workflow writes to.
#pragma once

#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

/// Throws an InputError if a file exists at `path`, unless `overwrite` is set. One of the `inputs` is always refused.
/// Within an io::OutputScope, this also locks the path for the rest of the command.
void require_free(const std::string& path, bool overwrite, const Words& inputs);

/// Makes the folder and its parents, unless they exist.
void make_out_folder(const std::string& folder);

}  // namespace whorl::workflows
