#pragma once

#include <string>
#include <vector>

namespace whorl::test {

/// In RESP2.
inline std::string request(const std::vector<std::string>& words) {
  std::string text = "*" + std::to_string(words.size()) + "\r\n";
  for (const std::string& word : words) text += "$" + std::to_string(word.size()) + "\r\n" + word + "\r\n";
  return text;
}

inline std::string set_bytes(const std::string& key, std::size_t count, char byte = 'x') {
  return request({"AI.TENSORSET", key, "UINT8", std::to_string(count), "BLOB", std::string(count, byte)});
}

}  // namespace whorl::test
