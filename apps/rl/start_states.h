// A start state is named FILE, or FILE:N for one of a file's samples, counted from 0.
#pragma once

#include <whorl/io/select/dataset.h>

#include <optional>

namespace whorl::rl {

struct StartState {
  explicit StartState(const std::string& name);

  /// The file's velocity fields.
  io::Dataset open() const;

  /// The names of the states that this one stands for. A file that Whorl cannot read is one state, and the solver's
  /// affair.
  std::vector<std::string> each() const;

  std::string name() const;

  std::string file;
  std::optional<Index> sample;
};

}  // namespace whorl::rl
