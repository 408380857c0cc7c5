// How ranks learn of each other's errors.
#pragma once

#include <whorl/dist/ranks/group.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>

namespace whorl::dist::detail {

/// An exception in a form that can be sent.
struct Failure {
  enum class Kind : std::uint8_t { input, out_of_memory, other };
  Kind kind = Kind::other;
  std::string message;

  /// What `work` throws, if anything.
  static std::optional<Failure> of(const std::function<void()>& work);
  [[noreturn]] void raise() const;
};

struct Outcome {
  std::optional<Failure> failure;  ///< The lowest failing rank's.
  bool all_leaving = false;
};

/// Empty if the other ranks do not vote before the deadline.
std::optional<Outcome> vote(const Group& group, const std::optional<Failure>& mine, bool leaving,
                            std::optional<std::chrono::seconds> deadline = std::nullopt);

}  // namespace whorl::dist::detail
