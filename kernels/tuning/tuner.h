#pragma once

#include <whorl/kernels/table.h>

#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace whorl::kernels {

/// Chooses among a GPU kernel's variants when a dry run first meets a shape. Each is run on noise and compared with
/// the baseline variant; one that disagrees is reported and dropped, and the fastest of the rest is remembered. Each
/// variant's time goes into the file that WHORL_TUNE_LOG names.
class Tuner {
 public:
  /// From a description of a call, with its GPU and library versions, to the name of a variant.
  using Choices = std::map<std::string, std::string>;

  static Tuner& instance();

  /// By default it is on for real GPUs, unless WHORL_TUNE says "on" or "off". Off, it neither tries nor recalls.
  void set_enabled(std::optional<bool> enabled) { enabled_ = enabled; }
  bool is_enabled_for(Device device) const;

  /// Empty if it has none.
  std::string choice_for(Table& table, const Call& call);

  /// Those that calls have asked for.
  Choices choices_in_use() const;
  void learn(const Choices& choices, bool replace);
  void forget();

  /// How many shapes it has tried out.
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
