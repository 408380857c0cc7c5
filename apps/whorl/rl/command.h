#pragma once

#include <whorl/apps/whorl/flag.h>

#include <map>

namespace whorl::app {

/// How a solver is started. No shell reads it, so whatever fills a placeholder stays within its word.
class CommandTemplate {
 public:
  /// Words are separated by spaces, but for those in quotes.
  explicit CommandTemplate(const std::string& text);

  bool mentions(const std::string& placeholder) const;
  Words filled(const std::map<std::string, std::string>& values) const;

 private:
  Words words_;
};

}  // namespace whorl::app
