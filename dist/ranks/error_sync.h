// Propagates an error on one rank to all ranks.
#pragma once

#include <whorl/dist/ranks/group.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>

namespace whorl::dist::detail {

/// An exception in a form that can be sent to other ranks.
struct Failure {
  enum class Kind : std::uint8_t { input, out_of_memory, other };
  Kind kind = Kind::other;
  std::string message;

  /// Runs `work`, and returns what it threw, if anything.
  static std::optional<Failure> of(const std::function<void()>& work);
  [[noreturn]] void raise() const;
};

struct Outcome {
  std::optional<Failure> failure;  ///< The error of the lowest rank that failed.
  bool all_exiting = false;
};

/// Tells all ranks whether any has failed, and whether all are exiting. Returns nothing if the other ranks do not call
/// this before the deadline.
std::optional<Outcome> sync_errors(const Group& group, const std::optional<Failure>& mine, bool exiting,
                                   std::optional<std::chrono::seconds> deadline = std::nullopt);

}  // namespace whorl::dist::detail
