// Quotes text for the commands that messages suggest.
#pragma once

#include <string>

namespace whorl::io {

/// Returns text as one shell word, quoted only if necessary, as Python's `shlex.quote` does.
inline std::string shell_word(const std::string& text) {
  const char* plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/=";
  if (!text.empty() && text.find_first_not_of(plain) == std::string::npos) return text;
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

}  // namespace whorl::io
