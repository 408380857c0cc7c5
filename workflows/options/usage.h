#pragma once

#include <whorl/workflows/options/option.h>

#include <map>

namespace whorl::workflows {

struct Usage {
  std::vector<Option> operands;  ///< Known by position.
  bool last_operand_is_optional = false;
  std::vector<OptionGroup> groups;
  Words required;
  std::vector<Words> alternatives;   ///< Of each of these sets of flags, one at most may be given.
  bool takes_case_file = false;      ///< A TOML file of flags, which the command line overrides.
  std::string* case_path = nullptr;  ///< Gets its name, for a command that reads its [space] table.
  std::string example;

  std::vector<const Option*> options() const;
};

/// Applies the limits, choices, required options and alternatives to the values that the targets hold now, as when a
/// C++ program has set them. An option counts as given unless it is empty or false. Throws an InputError.
void check(const Usage& usage);

/// The words for each flag that one source gives.
using Given = std::map<std::string, Words>;

}  // namespace whorl::workflows
