#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/nn/models/registry.h>
#include <whorl/workflows/options/case_file.h>
#include <whorl/workflows/options/toml_reader.h>

#include <algorithm>
#include <sstream>

namespace whorl::workflows {
namespace {

constexpr std::string_view version_key = "format-version";
constexpr int case_file_version = 1;

std::string toml_string(const std::string& text) {
  std::ostringstream stream;
  stream << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return stream.str();
}

std::string to_toml(const Option::Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return toml_string(*text);
  if (const auto* sizes = std::get_if<std::vector<Index>>(&value)) return fmt::format("{}", *sizes);
  const auto* list = std::get_if<Words>(&value);
  if (list == nullptr) return to_string(value);
  Words items(list->size());
  std::ranges::transform(*list, items.begin(), [](const std::string& item) { return toml_string(item); });
  return fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace

Given read_case_file(const std::string& path, const Usage& usage) {
  const toml::table table = parse_toml(path);
  const auto version = table[version_key];
  require(!version || version.value<int>() == case_file_version,
          "{} has a {} that this Whorl does not know: it reads version {}. Use a newer Whorl.", path, version_key,
          case_file_version);

  // A run's config.toml may name another program's model, whose options would otherwise be the first complaint.
  if (const auto model = table["model"].value<std::string>(); model && version) nn::require_model(*model, path);

  Given given;
  for (const auto& [key, node] : table) {
    const std::string name = OptionKey::name_of(key);
    if (name == version_key || (name == "space" && usage.case_path != nullptr)) continue;
    require(!node.is_table(), "{}, line {}: {} is a table, but {}", path, key.source().begin.line, key.str(),
            name == "space" ? "only whorl tune takes one. Its best.toml is for this command."
                            : "all keys stand at the top of a case file. Remove the heading.");
    const OptionKey known(key, path, usage);
    require(!given.contains(name), "{} is given twice.", known.place);
    if (const Words words = known.words_of(node); !words.empty()) given[name] = words;
  }
  return given;
}

std::string to_case_file(std::span<const OptionGroup> groups) {
  std::string text = fmt::format("{} = {}\n", version_key, case_file_version);
  for (const OptionGroup& group : groups) {
    text += fmt::format("\n# {}\n", group.title);
    for (const Option& option : group.options) {
      const Option::Value value = option.get();
      if (!std::holds_alternative<std::monostate>(value)) text += fmt::format("{} = {}\n", option.name, to_toml(value));
    }
  }
  return text;
}

}  // namespace whorl::workflows
