#include <fmt/ranges.h>
#include <toml++/toml.h>
#include <whorl/apps/whorl/case_file.h>
#include <whorl/core/check.h>
#include <whorl/io/atomic_file.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

namespace whorl::app {
namespace {

constexpr std::string_view version_key = "format-version";
constexpr int format_version = 1;
constexpr std::uintmax_t largest_file = 64 << 20;

toml::table parse_toml(const std::string& path) {
  std::error_code unreadable;  // reading says why
  const std::uintmax_t bytes = std::filesystem::file_size(path, unreadable);
  const std::string text = unreadable || bytes <= largest_file ? io::read_text(path) : std::string(1, '\0');
  require(!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff"), "{} is UTF-16. Save it as UTF-8.", path);
  require(text.find('\0') == std::string::npos, "{} is not a TOML case file. If it holds data, put --data before it.",
          path);
  try {
    return toml::parse(text, path);
  } catch (const toml::parse_error& error) {
    fail<InputError>("{}, line {}: {}. A case file is TOML in UTF-8, with text in quotes: axes = \"tyx\".", path,
                     error.source().begin.line, error.description());
  }
}

/// What a user would have typed, so that both sources pass the same checks.
std::string word_of(const toml::node& node, const std::string& place) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  fail<InputError>("{} must be a number, true, false or text in quotes.", place);
}

Words words_of(const toml::node& node, const Flag& flag, const std::string& place) {
  const toml::array* list = node.as_array();
  if (list == nullptr) return {word_of(node, place)};
  require(flag.takes == Flag::Takes::words, "{} takes one value, not a list.", place);
  Words words;
  for (const toml::node& item : *list) words.push_back(word_of(item, place));
  return words;
}

std::string quoted(const std::string& text) {
  std::ostringstream stream;
  stream << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return stream.str();
}

std::string to_toml(const Flag::Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return quoted(*text);
  if (const auto* sizes = std::get_if<std::vector<Index>>(&value)) return fmt::format("{}", *sizes);
  const auto* list = std::get_if<Words>(&value);
  if (list == nullptr) return to_string(value);
  Words items(list->size());
  std::ranges::transform(*list, items.begin(), [](const std::string& item) { return quoted(item); });
  return fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace

Given read_case_file(const std::string& path, const Usage& usage) {
  const toml::table table = parse_toml(path);
  const auto version = table[version_key];
  require(!version || version.value<int>() == format_version,
          "{} has a {} that this Whorl does not know: it reads version {}. Use a newer Whorl.", path, version_key,
          format_version);

  const std::vector<const Flag*> flags = usage.flags();
  Words known(flags.size());
  std::ranges::transform(flags, known.begin(), &Flag::name);

  Given given;
  for (const auto& [key, node] : table) {
    std::string name(key.str());
    std::ranges::replace(name, '_', '-');
    if (name == version_key) continue;
    const std::string place = fmt::format("{}, line {}: {}", path, key.source().begin.line, key.str());
    require(!node.is_table(), "{} is a table, but all keys stand at the top of a case file. Remove the heading.",
            place);
    const auto found = std::ranges::find(known, name);
    require(found != known.end(), "{} is not a key. The nearest is {}.", place, nearest(name, known));
    require(!given.contains(name), "{} is given twice.", place);
    const Words words = words_of(node, *flags[found - known.begin()], place);
    if (!words.empty()) given[name] = words;
  }
  return given;
}

std::string to_case_file(std::span<const FlagGroup> groups) {
  std::string text = fmt::format("{} = {}\n", version_key, format_version);
  for (const FlagGroup& group : groups) {
    text += fmt::format("\n# {}\n", group.title);
    for (const Flag& flag : group.flags) {
      const Flag::Value value = flag.get();
      if (!std::holds_alternative<std::monostate>(value)) text += fmt::format("{} = {}\n", flag.name, to_toml(value));
    }
  }
  return text;
}

}  // namespace whorl::app
