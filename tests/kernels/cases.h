// The table of cases that every variant of every kernel must pass. A new op adds a row to cases.cpp.
#pragma once

#include <whorl/core/tensor.h>

#include <functional>
#include <string>
#include <vector>

namespace whorl::test {

using Tensors = std::vector<Tensor>;

struct Case {
  std::string name;
  std::vector<Shape> inputs;  ///< Filled with values from -2 to 2.
  std::function<Tensor(const Tensors&)> op;
  bool differentiable = true;
  std::size_t fields = 1;  ///< How many leading inputs are bfloat16 in a bfloat16 run. 0 skips that run.
};

std::vector<Case> all_cases();
/// The part of those that general_cases.cpp lists.
std::vector<Case> cases_of_general_ops();

}  // namespace whorl::test
