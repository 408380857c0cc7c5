#include <whorl/core/check.h>
#include <whorl/workflows/options/usage.h>

#include <algorithm>

namespace whorl::workflows {
namespace {

/// A case file's keys are spelled as the file has them.
std::string spelled_in(const std::string& case_file, const std::string& name) {
  return case_file.empty() ? whorl::to_string(OptionName{name}) : fmt::format("{}: {}", case_file, name);
}

void refuse_rivals(const Usage& usage, const Words& given, const std::string& case_file) {
  for (const Words& rivals : usage.alternatives) {
    Words present;
    std::ranges::copy_if(rivals, std::back_inserter(present),
                         [&](const std::string& name) { return std::ranges::count(given, name) > 0; });
    if (present.size() < 2) continue;
    fail<InputError>("{} and {} exclude each other. Give one of them.", spelled_in(case_file, present[0]),
                     case_file.empty() ? spelled_in("", present[1]) : present[1]);
  }
}

/// Puts the option's name before the message of an InputError from `work`.
void naming_option(const Option& option, const std::string& case_file, const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError& error) {
    fail<InputError>("{} {}.", spelled_in(case_file, option.name), error.what());
  }
}

}  // namespace

std::vector<const Option*> Usage::options() const {
  std::vector<const Option*> all;
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) all.push_back(&option);
  }
  return all;
}

void check(const Usage& usage) {
  Words given;
  for (const Option* option : usage.options()) {
    if (option->check) naming_option(*option, "", option->check);
    if (is_given(option->get())) given.push_back(option->name);
  }
  refuse_rivals(usage, given, "");
  if (const auto missing = first_missing(usage, given)) fail<InputError>("{} is required.", OptionName{*missing});
  for (const Option& operand : usage.operands) {
    const bool is_optional = usage.first_operand_is_optional && &operand == &usage.operands.front();
    require(is_optional || is_given(operand.get()), "The option for {} cannot be empty.", operand.name);
  }
}

void assign(const Given& given, const Usage& usage, const std::string& case_file) {
  Words given_names;
  for (const auto& [name, words] : given) given_names.push_back(name);
  refuse_rivals(usage, given_names, case_file);
  for (const Option* option : usage.options()) {
    if (given.contains(option->name)) naming_option(*option, case_file, [&] { option->set(given.at(option->name)); });
  }
}

std::optional<std::string> first_missing(const Usage& usage, const Words& given) {
  const auto has = [&](const std::string& name) { return std::ranges::count(given, name) > 0; };
  for (const std::string& name : usage.required) {
    const auto stands_in = [&](const Words& rivals) {
      return std::ranges::count(rivals, name) > 0 && std::ranges::any_of(rivals, has);
    };
    if (!has(name) && std::ranges::none_of(usage.alternatives, stands_in)) return name;
  }
  return std::nullopt;
}

}  // namespace whorl::workflows
