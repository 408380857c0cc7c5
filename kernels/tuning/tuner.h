// The autotuner, which picks the fastest correct variant for each shape.
#pragma once

#include <whorl/kernels/table.h>

#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace whorl::kernels {

/// Chooses among a GPU kernel's variants when a dry run first meets a shape. Each variant is run on random operands and
/// compared with the baseline. A variant that disagrees is reported and dropped, and the fastest of the rest is cached.
/// If WHORL_TUNE_LOG names a file, every variant's time is logged there.
class Tuner {
 public:
  /// Maps a call's description, including the GPU and the library versions, to the name of a variant.
  using Choices = std::map<std::string, std::string>;

  static Tuner& instance();

  /// By default the tuner is on for real GPUs, unless WHORL_TUNE is "on" or "off". When it is off, cached choices are
  /// ignored too.
  void set_enabled(std::optional<bool> enabled) { enabled_ = enabled; }
  bool is_enabled_for(Device device) const;

  /// Returns the name of the chosen variant, or an empty string if the tuner has no choice for this call.
  std::string choice_for(Table& table, const Call& call);

  /// Returns the choices that calls have looked up.
  Choices choices_in_use() const;
  void learn(const Choices& choices, bool replace);
  void forget();

  /// Returns the number of shapes that have been benchmarked.
  Index trials() const { return trials_; }

 private:
  Tuner();

  mutable std::recursive_mutex mutex_;
  std::optional<bool> enabled_;
  Choices known_;
  Choices in_use_;
  Index trials_ = 0;
};

}  // namespace whorl::kernels
