// Messages name an option, and the front end decides how it is spelled: `mask_invalid` in C++, and with leading dashes
// on a command line.
#pragma once

#include <string>
#include <string_view>

namespace whorl {

/// An option's name in a message. Its words are joined by dashes, as in `"mask-invalid"_option`.
struct OptionName {
  std::string_view name;
};

constexpr OptionName operator""_option(const char* name, std::size_t length) { return {{name, length}}; }

/// Returns the name as this program's user would write it.
std::string to_string(OptionName option);

/// Sets the spelling for all later messages. Call it before starting any work. Null restores the C++ spelling.
void set_option_spelling(std::string (*spell)(std::string_view name));

}  // namespace whorl
