// Throwing errors with formatted messages. Apart from error.h so that public headers need no fmt.
#pragma once

#include <fmt/format.h>
#include <whorl/core/error.h>
#include <whorl/core/shape.h>

#include <string_view>
#include <utility>

template <>
struct fmt::formatter<whorl::Shape> : fmt::formatter<std::string_view> {
  template <class Context>
  auto format(const whorl::Shape& shape, Context& context) const {
    return fmt::formatter<std::string_view>::format(to_string(shape), context);
  }
};

namespace whorl {

template <class Kind = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Kind(fmt::format(message, std::forward<Args>(args)...));
}

/// Throws an InputError unless the condition holds.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) fail<InputError>(message, std::forward<Args>(args)...);
}

}  // namespace whorl
