// Escapes text for XML and HTML.
#pragma once

#include <string>

namespace whorl::io {

/// Returns text that is safe in an element or an attribute. Control characters other than newlines become spaces.
inline std::string escaped(const std::string& text) {
  std::string safe;
  for (const char letter : text) {
    switch (letter) {
      case '&': safe += "&amp;"; break;
      case '<': safe += "&lt;"; break;
      case '>': safe += "&gt;"; break;
      case '"': safe += "&quot;"; break;
      case '\'': safe += "&#39;"; break;
      default: safe += static_cast<unsigned char>(letter) < ' ' && letter != '\n' ? ' ' : letter;
    }
  }
  return safe;
}

}  // namespace whorl::io
