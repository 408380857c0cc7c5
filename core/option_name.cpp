#include <whorl/core/option_name.h>

#include <algorithm>

namespace whorl {
namespace {

std::string (*custom_spelling)(std::string_view) = nullptr;

}  // namespace

std::string to_string(OptionName option) {
  if (custom_spelling != nullptr) return custom_spelling(option.name);
  std::string member(option.name);
  std::ranges::replace(member, '-', '_');
  return '`' + member + '`';
}

void set_option_spelling(std::string (*spell)(std::string_view name)) { custom_spelling = spell; }

}  // namespace whorl
