// From a TOML file to what a user would have typed, so that both sources pass the same checks.
#pragma once

#include <toml++/toml.h>
#include <whorl/workflows/options/usage.h>

namespace whorl::workflows {

toml::table parse_toml(const std::string& path);

/// A key as the flag that it names.
struct OptionKey {
  /// Refuses one that names none, and says which is nearest.
  OptionKey(const toml::key& key, const std::string& path, const Usage& usage);

  /// With dashes for underscores.
  static std::string name_of(const toml::key& key);

  Words words_of(const toml::node& value) const;

  std::string place;  ///< "case.toml, line 3: lr"
  const Option* flag = nullptr;
};

}  // namespace whorl::workflows
