// Turns TOML values into the words that a user would have typed, so that files and flags pass the same checks.
#pragma once

#include <toml++/toml.h>
#include <whorl/workflows/options/usage.h>

namespace whorl::workflows {

/// Throws an InputError that gives the line of a mistake.
toml::table parse_toml(const std::string& path);

/// A TOML key, matched to the option that it names.
struct OptionKey {
  /// Refuses a key that names no option of `usage`, and suggests the nearest.
  OptionKey(const toml::key& key, const std::string& path, const Usage& usage);

  /// Returns the key with its underscores replaced by dashes.
  static std::string name_of(const toml::key& key);

  /// Returns one word for a single value, or a word for each item of a list.
  Words words_of(const toml::node& value) const;

  std::string place;  ///< Starts an error message, as in "case.toml, line 3: lr".
  const Option* option = nullptr;
};

}  // namespace whorl::workflows
