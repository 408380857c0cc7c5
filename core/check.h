// Throwing errors with formatted messages. This is separate from error.h so that public headers do not need fmt.
#pragma once

#include <fmt/format.h>
#include <whorl/core/error.h>
#include <whorl/core/option_name.h>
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

template <>
struct fmt::formatter<whorl::OptionName> : fmt::formatter<std::string_view> {
  template <class Context>
  auto format(whorl::OptionName option, Context& context) const {
    return fmt::formatter<std::string_view>::format(to_string(option), context);
  }
};

namespace whorl {

/// Throws an error of type `Kind` with a formatted message.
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
