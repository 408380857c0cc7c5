#include <whorl/core/check.h>
#include <whorl/workflows/options/usage.h>

#include <algorithm>

namespace whorl::workflows {

std::vector<const Option*> Usage::options() const {
  std::vector<const Option*> all;
  for (const OptionGroup& group : groups) {
    for (const Option& flag : group.options) all.push_back(&flag);
  }
  return all;
}

void check(const Usage& usage) {
  Words given;
  for (const Option* option : usage.options()) {
    try {
      if (option->check) option->check();
    } catch (const InputError& error) {
      fail<InputError>("{} {}.", OptionName{option->name}, error.what());
    }
    if (is_given(option->get())) given.push_back(option->name);
  }
  const auto has = [&](const std::string& name) { return std::ranges::count(given, name) > 0; };
  for (const Words& rivals : usage.alternatives) {
    Words present;
    std::ranges::copy_if(rivals, std::back_inserter(present), has);
    if (present.size() > 1) {
      fail<InputError>("{} and {} exclude each other. Give one of them.", OptionName{present[0]},
                       OptionName{present[1]});
    }
  }
  for (const std::string& name : usage.required) {
    const auto stands_in = [&](const Words& rivals) {
      return std::ranges::count(rivals, name) > 0 && std::ranges::any_of(rivals, has);
    };
    require(has(name) || std::ranges::any_of(usage.alternatives, stands_in), "{} is required.", OptionName{name});
  }
  for (const Option& operand : usage.operands) {
    const bool is_optional = usage.last_operand_is_optional && &operand == &usage.operands.back();
    require(is_optional || is_given(operand.get()), "{} cannot be empty.", operand.name);
  }
}

}  // namespace whorl::workflows
