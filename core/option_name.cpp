#include <whorl/core/option_name.h>

#include <algorithm>
#include <map>

namespace whorl {
namespace {

std::string (*custom_spelling)(std::string_view) = nullptr;

}  // namespace

std::string to_string(OptionName option) {
  if (custom_spelling != nullptr) return custom_spelling(option.name);
  // The options whose C++ member is not simply their name.
  static const std::map<std::string_view, std::string_view> members{
      {"cache", "cache_mib"}, {"coords", "coordinates"}, {"variant", "variants"}, {"vector", "vectors"}};
  std::string member(members.contains(option.name) ? members.at(option.name) : option.name);
  std::ranges::replace(member, '-', '_');
  return '`' + member + '`';
}

void set_option_spelling(std::string (*spell)(std::string_view name)) { custom_spelling = spell; }

}  // namespace whorl
