#include <fmt/ranges.h>
#include <whorl/apps/whorl/command_line.h>
#include <whorl/apps/whorl/progress.h>
#include <whorl/core/check.h>
#include <whorl/workflows/options/case_file.h>

#include <CLI/CLI.hpp>
#include <algorithm>

namespace whorl::app {
namespace {

constexpr const char* case_file = "CASE.toml";

void declare(CLI::App& app, const Option& flag, const std::string& group) {
  const std::string name = "--" + flag.name;
  if (flag.takes == Option::Takes::nothing) {
    app.add_flag(name)->description(flag.help)->group(group);
    return;
  }
  const std::string preset = to_string(flag.get());
  CLI::Option* option =
      app.add_option(name, CLI::callback_t(), flag.help + (preset.empty() ? "" : ". Default: " + preset));
  option->group(group)->option_text(flag.placeholder)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (flag.takes == Option::Takes::words) option->expected(1, -1)->allow_extra_args();
}

void declare(CLI::App& app, const Usage& usage) {
  app.footer("Example:\n  " + usage.example);
  app.get_formatter()->column_width(36);
  app.allow_extras();
  if (usage.takes_case_file) app.add_option(case_file, CLI::callback_t(), "Flags as TOML keys. It comes first");
  // CLI11 fills the operands from the first on, so it cannot tell which is missing if the first is optional.
  for (const Option& operand : usage.operands)
    app.add_option(operand.name, CLI::callback_t(), operand.help)->required(!usage.first_operand_is_optional);
  for (const OptionGroup& group : usage.groups) {
    for (const Option& flag : group.options) declare(app, flag, group.title);
  }
}

void refuse_extras(const Words& extras, const Invocation& invocation, const Usage& usage) {
  Words known;
  for (const Option* flag : usage.options()) known.push_back(flag->name);
  for (const std::string& word : extras) {
    if (!word.starts_with('-') || word == "--") continue;
    const std::string name = word.substr(0, word.find('='));
    fail<InputError>("{} has no flag {}. The nearest is --{}; --help lists all.", invocation.command, name,
                     nearest(name.substr(std::min(name.find_first_not_of('-'), name.size())), known));
  }
  for (const std::string& word : extras) {
    require(word == "--", "{} does not expect '{}'. See --help.", invocation.command, word);
  }
}

Given typed_options(const CLI::App& app, const Usage& usage) {
  Given typed;
  for (const Option* flag : usage.options()) {
    const Words& words = app.get_option("--" + flag->name)->results();
    if (words.empty()) continue;
    require(flag->takes == Option::Takes::nothing || !words.back().starts_with("--"), "--{} needs a value: {}.",
            flag->name, flag->placeholder);
    typed[flag->name] = flag->takes == Option::Takes::words ? words : Words{words.back()};
  }
  return typed;
}

void assign_operands(const CLI::App& app, const Invocation& invocation, const Usage& usage) {
  Words words;
  for (const Option& operand : usage.operands)
    std::ranges::copy(app.get_option(operand.name)->results(), std::back_inserter(words));
  const std::size_t left_out = usage.operands.size() - words.size();
  if (left_out > 1) fail<InputError>("{} is required. See {} --help.", usage.operands.back().name, invocation.command);
  for (std::size_t i = 0; i < words.size(); ++i) {
    const Option& operand = usage.operands[left_out + i];
    require(!words[i].empty(), "{} cannot be empty.", operand.name);
    operand.set({words[i]});
  }
}

/// Drops the case file's keys for which the command line gives the same option or an alternative.
void drop_overridden(Given& stored, const Given& typed, const Usage& usage) {
  for (const auto& [name, words] : typed) {
    stored.erase(name);
    for (const Words& rivals : usage.alternatives) {
      if (std::ranges::find(rivals, name) == rivals.end()) continue;
      for (const std::string& rival : rivals) stored.erase(rival);
    }
  }
}

}  // namespace

Context Invocation::context() const { return {world, world.is_root() ? progress_callbacks() : Callbacks()}; }

bool parse(const Invocation& invocation, const Usage& usage) {
  if (invocation.see_usage) {
    invocation.see_usage(usage);
    return false;
  }
  CLI::App app(invocation.summary, invocation.command);
  declare(app, usage);
  try {
    app.parse(Words(invocation.arguments.rbegin(), invocation.arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    for (std::size_t i = 1; i < usage.operands.size(); ++i) app.get_option(usage.operands[i].name)->required();
    if (invocation.world.is_root()) fmt::print("{}", app.help());
    return false;
  } catch (const CLI::ParseError& error) {
    fail<InputError>("{}. See {} --help.", error.what(), invocation.command);
  }
  refuse_extras(app.remaining(), invocation, usage);

  const Given typed = typed_options(app, usage);
  Given stored;
  if (usage.takes_case_file && app.count(case_file) > 0) {
    const std::string file = app.get_option(case_file)->results().front();
    if (usage.case_path != nullptr) *usage.case_path = file;
    invocation.world.agree([&] { stored = read_case_file(file, usage); });
    drop_overridden(stored, typed, usage);
    assign(stored, usage, file);
  }
  assign(typed, usage);
  assign_operands(app, invocation, usage);
  Words given;
  for (const auto& [name, words] : typed) given.push_back(name);
  for (const auto& [name, words] : stored) given.push_back(name);
  if (const auto missing = first_missing(usage, given))
    fail<InputError>("{} needs --{}. For example:\n  {}", invocation.command, *missing, usage.example);
  return true;
}

}  // namespace whorl::app
