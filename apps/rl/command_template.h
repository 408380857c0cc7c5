#pragma once

#include <map>
#include <string>
#include <vector>

namespace whorl::rl {

/// How a solver is started. No shell reads it, so whatever fills a placeholder stays within its word.
class CommandTemplate {
 public:
  /// Words are separated by spaces, but for those in quotes.
  explicit CommandTemplate(const std::string& text);

  bool mentions(const std::string& placeholder) const;
  std::vector<std::string> filled(const std::map<std::string, std::string>& values) const;

 private:
  std::vector<std::string> words_;
};

}  // namespace whorl::rl
