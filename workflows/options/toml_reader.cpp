#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/workflows/options/toml_reader.h>

#include <algorithm>
#include <filesystem>

namespace whorl::workflows {
namespace {

constexpr std::uintmax_t largest_case_file = 64 << 20;

std::string word_of(const toml::node& node, const std::string& place) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  fail<InputError>("{} must be a number, true, false or text in quotes.", place);
}

}  // namespace

toml::table parse_toml(const std::string& path) {
  std::error_code unreadable;  // reading says why
  const std::uintmax_t bytes = std::filesystem::file_size(path, unreadable);
  const std::string text = unreadable || bytes <= largest_case_file ? io::read_text(path) : std::string(1, '\0');
  require(!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff"), "{} is UTF-16. Save it as UTF-8.", path);
  require(text.find('\0') == std::string::npos, "{} is not a TOML case file. If it holds data, put {} before it.", path,
          "data"_option);
  try {
    return toml::parse(text, path);
  } catch (const toml::parse_error& error) {
    fail<InputError>("{}, line {}: {}. A case file is TOML in UTF-8, with text in quotes: axes = \"tyx\".", path,
                     error.source().begin.line, error.description());
  }
}

OptionKey::OptionKey(const toml::key& key, const std::string& path, const Usage& usage)
    : place(fmt::format("{}, line {}: {}", path, key.source().begin.line, key.str())) {
  Words known;
  for (const Option* candidate : usage.options()) {
    known.push_back(candidate->name);
    if (candidate->name == name_of(key)) option = candidate;
  }
  require(option != nullptr, "{} is not a key. The nearest is {}.", place, nearest(name_of(key), known));
}

std::string OptionKey::name_of(const toml::key& key) {
  std::string name(key.str());
  std::ranges::replace(name, '_', '-');
  return name;
}

Words OptionKey::words_of(const toml::node& value) const {
  const toml::array* list = value.as_array();
  if (list == nullptr) return {word_of(value, place)};
  require(option->takes == Option::Takes::words, "{} takes one value, not a list.", place);
  Words words;
  for (const toml::node& item : *list) words.push_back(word_of(item, place));
  return words;
}

}  // namespace whorl::workflows
