#pragma once

#include <whorl/apps/whorl/flag.h>
#include <whorl/dist/world.h>

#include <map>

namespace whorl::app {

struct Usage;

/// One run of a subcommand.
struct Invocation {
  const dist::World& world;
  std::string command;  ///< "whorl bench step"
  std::string summary;
  Words arguments;
  std::function<void(const Usage&)> see_usage;  ///< If set, the command only shows its flags to this.
};

struct Usage {
  std::vector<Flag> operands;  ///< Known by position.
  bool last_operand_is_optional = false;
  std::vector<FlagGroup> groups;
  Words required;
  std::vector<Words> alternatives;   ///< Of each of these sets of flags, one at most may be given.
  bool takes_case_file = false;      ///< A TOML file of flags, which the command line overrides.
  std::string* case_path = nullptr;  ///< Gets its name, for a command that reads its [space] table.
  std::string example;

  std::vector<const Flag*> flags() const;
};

/// The words for each flag that one source gives.
using Given = std::map<std::string, Words>;

/// Sets the flags' targets. Returns false if there was only help to print.
bool parse(const Invocation& invocation, const Usage& usage);

}  // namespace whorl::app
