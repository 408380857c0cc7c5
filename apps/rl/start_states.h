// The flows from which episodes start. A start state is named FILE, or FILE:N for sample N of a file, counted from 0.
#pragma once

#include <whorl/io/select/dataset.h>

#include <optional>

namespace whorl::rl {

struct StartState {
  explicit StartState(const std::string& name);

  /// Opens the file's velocity fields.
  io::Dataset open() const;

  /// Returns the name of each state that this name covers. A file that Whorl cannot read counts as one state, which is
  /// left to the solver to read.
  std::vector<std::string> each() const;

  std::string name() const;

  std::string file;
  std::optional<Index> sample;
};

}  // namespace whorl::rl
