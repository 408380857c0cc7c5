// A short name for a list of strings.
#pragma once

#include <string>
#include <vector>

namespace whorl::workflows {

using Words = std::vector<std::string>;

}  // namespace whorl::workflows
