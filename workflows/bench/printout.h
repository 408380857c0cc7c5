// What the benchmarks return.
#pragma once

#include <string>

namespace whorl::workflows {

/// The same measurements for a person and for a program. Only the root's is sure to be filled in.
struct Printout {
  std::string text;
  std::string json;
};

}  // namespace whorl::workflows
