// All the options of one workflow, with the rules that relate them.
#pragma once

#include <whorl/workflows/options/option.h>

#include <map>

namespace whorl::workflows {

struct Usage {
  std::vector<Option> operands;  ///< The arguments that a command line gives by position.
  bool first_operand_is_optional = false;
  std::vector<OptionGroup> groups;
  Words required;                    ///< The names of options that must be given, unless an alternative is.
  std::vector<Words> alternatives;   ///< Sets of options that exclude each other.
  bool takes_case_file = false;      ///< The command reads options from a TOML file, which its flags override.
  std::string* case_path = nullptr;  ///< Receives that file's path, for a command that reads its [space] table.
  std::string example;               ///< A command line for the help.

  /// Returns the options of all groups, in order.
  std::vector<const Option*> options() const;
};

/// Applies the limits, choices, required options and alternatives to the values that the targets hold now, as when a
/// C++ program has set them. An option counts as given unless it is empty or false. Throws an InputError.
void check(const Usage& usage);

/// The words that a command line or a case file gives for each option, by the option's name.
using Given = std::map<std::string, Words>;

/// Parses the given words into the targets, and refuses options that exclude each other. If the words come from a
/// case file, errors name `case_file`.
void assign(const Given& given, const Usage& usage, const std::string& case_file = "");

/// Returns the first required option for which neither it nor an alternative is among `given`.
std::optional<std::string> first_missing(const Usage& usage, const Words& given);

}  // namespace whorl::workflows
