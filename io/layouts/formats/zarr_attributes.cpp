#include <whorl/core/check.h>
#include <whorl/io/layouts/formats/zarr_attributes.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::io::detail {
namespace {

/// A number that JSON lacks is parsed as a text that starts with this character.
constexpr char number_mark = '\x01';

std::string with_numbers_quoted(std::string_view text) {
  std::string quoted;
  bool is_in_text = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::array<std::string_view, 3> words{"NaN", "Infinity", "-Infinity"};
    const auto* const word =
        std::ranges::find_if(words, [&](auto one) { return !is_in_text && text.substr(at).starts_with(one); });
    if (word != words.end()) {
      quoted += fmt::format(R"("\u0001{}")", *word);
      at += word->size() - 1;
    } else if (is_in_text && text[at] == '\\') {
      quoted += text.substr(at++, 2);
    } else {
      is_in_text = is_in_text != (text[at] == '"');
      quoted += text[at];
    }
  }
  return quoted;
}

}  // namespace

nlohmann::json parse_python_json(std::string_view text) {
  using nlohmann::json;
  const std::function<void(json&, int)> restore_numbers = [&](json& value, int depth) {
    require(depth <= 64, "its JSON is nested more than 64 deep, which is the limit");
    if (const auto* word = value.get_ptr<const std::string*>(); word != nullptr && word->starts_with(number_mark)) {
      value = std::strtod(word->c_str() + 1, nullptr);
    } else if (value.is_structured()) {
      for (json& member : value) restore_numbers(member, depth + 1);
    }
  };
  json parsed = json::parse(with_numbers_quoted(text), nullptr, /*allow_exceptions=*/false);
  require(parsed.is_object(), "it is not a JSON object");
  restore_numbers(parsed, 0);
  return parsed;
}

Attribute attribute_from_json(const nlohmann::json& value) {
  using nlohmann::json;
  const json items = value.is_array() ? value : json::array({value});
  const auto all_are = [&](const auto test) {
    return !items.empty() && std::all_of(items.begin(), items.end(), std::mem_fn(test));
  };
  if (all_are(&json::is_string)) return {.texts = items.get<std::vector<std::string>>()};
  if (all_are(&json::is_boolean)) {
    const auto flags = items.get<std::vector<bool>>();
    return {.type = NumberType::from_numpy("i1"),
            .numbers = {flags.begin(), flags.end()},
            .integers = {flags.begin(), flags.end()}};
  }
  if (!all_are(&json::is_number)) return {.texts = {value.dump()}};
  Attribute attribute{.type = NumberType::from_numpy("f8"), .numbers = items.get<std::vector<double>>()};
  if (!all_are(&json::is_number_integer)) return attribute;
  attribute.integers = items.get<std::vector<std::uint64_t>>();
  const auto is_huge = [](const json& item) { return item.is_number_unsigned() && item.get<Index>() < 0; };
  attribute.type = NumberType::from_numpy(std::ranges::any_of(items, is_huge) ? "u8" : "i8");
  return attribute;
}

}  // namespace whorl::io::detail
