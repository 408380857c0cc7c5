// The command line that starts a solver, with placeholders such as {tag}.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace whorl::rl {

/// No shell is involved, so a placeholder's value always stays within one argument.
class CommandTemplate {
 public:
  /// Splits `text` into arguments at spaces, except within quotes. Throws if {start} or {tag} is missing.
  explicit CommandTemplate(const std::string& text);

  bool mentions(const std::string& placeholder) const;
  /// Returns the arguments with each placeholder replaced by its entry in `values`.
  std::vector<std::string> filled(const std::map<std::string, std::string>& values) const;

 private:
  std::vector<std::string> words_;
};

}  // namespace whorl::rl
