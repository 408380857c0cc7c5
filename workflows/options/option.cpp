#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/workflows/options/option.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <utility>

namespace whorl::workflows {
namespace {

template <class Number>
Number parse_number(const std::string& word, Limits<Number> limits) {
  Number number{};
  const char* end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, number);
  if (error == std::errc() && stop == end && number >= limits.least && number <= limits.most) return number;
  const bool bounded = limits.most < std::numeric_limits<Number>::max();
  fail<InputError>(
      "must be a {}number {}, not '{}'", std::integral<Number> ? "whole " : "",
      bounded ? fmt::format("from {} to {}", limits.least, limits.most) : fmt::format("of {} or more", limits.least),
      word);
}

/// Returns the pieces between separators, without the spaces round them.
Words split_words(const Words& words, std::string_view separators) {
  Words pieces;
  for (const std::string& word : words) {
    for (std::size_t first = 0; first <= word.size();) {
      const std::size_t end = std::min(word.find_first_of(separators, first), word.size());
      std::string piece = word.substr(first, end - first);
      piece.erase(piece.find_last_not_of(' ') + 1).erase(0, piece.find_first_not_of(' '));
      if (!piece.empty()) pieces.push_back(piece);
      first = end + 1;
    }
  }
  require(!pieces.empty(), "cannot be empty");
  return pieces;
}

std::string expand_home(const std::string& path) {
  require(!path.empty(), "cannot be empty");
  const char* home = std::getenv("HOME");
  return home != nullptr && path.starts_with("~/") ? home + path.substr(1) : path;
}

std::string absolute_path(const std::string& path) { return std::filesystem::absolute(path); }

template <class Value>
Option::Value unless_empty(const Value& value) {
  return value.empty() ? Option::Value() : value;
}

std::size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

Option Option::with(OnContinue rule) const {
  Option changed = *this;
  changed.on_continue = rule;
  return changed;
}

Option Option::not_searchable() const {
  Option changed = *this;
  changed.is_searchable = false;
  return changed;
}

Option toggle(std::string name, bool& target, std::string help) {
  return {.name = std::move(name),
          .help = std::move(help),
          .takes = Option::Takes::nothing,
          .set =
              [&target](const Words& words) {
                require(words[0] == "true" || words[0] == "false", "must be true or false, not '{}'", words[0]);
                target = words[0] == "true";
              },
          .get = [&target] { return target; }};
}

Option text(std::string name, std::string placeholder, std::string& target, std::string help) {
  return {.name = std::move(name),
          .placeholder = std::move(placeholder),
          .help = std::move(help),
          .set = [&target](const Words& words) { target = words[0]; },
          .get = [&target] { return unless_empty(target); }};
}

Option choice(std::string name, std::string& target, const Words& choices, std::string help) {
  Option option = text(std::move(name), fmt::to_string(fmt::join(choices, "|")), target, std::move(help));
  const auto checked = [choices](const std::string& word) {
    require(std::ranges::find(choices, word) != choices.end(), "must be {}{}, not '{}'",
            choices.size() > 1 ? "one of " : "", fmt::join(choices, ", "), word);
    return word;
  };
  option.set = [&target, checked](const Words& words) { target = checked(words[0]); };
  option.check = [&target, checked] {
    if (!target.empty()) checked(target);
  };
  return option;
}

template <class Target, class Number>
Option number(const std::string& name, const std::string& placeholder, Target& target, Limits<Number> limits,
              const std::string& help) {
  return {.name = name,
          .placeholder = placeholder,
          .help = help,
          .is_whole = std::integral<Number>,
          .set = [&target, limits](const Words& words) { target = parse_number(words[0], limits); },
          .get =
              [&target] {
                const std::optional<Number> value = target;
                return value ? Option::Value(*value) : Option::Value();
              },
          .check =
              [&target, limits] {
                if (const std::optional<Number> value = target) parse_number(fmt::format("{}", *value), limits);
              }};
}

template Option number(const std::string&, const std::string&, Index&, Limits<Index>, const std::string&);
template Option number(const std::string&, const std::string&, double&, Limits<double>, const std::string&);
template Option number(const std::string&, const std::string&, std::optional<Index>&, Limits<Index>,
                       const std::string&);
template Option number(const std::string&, const std::string&, std::optional<double>&, Limits<double>,
                       const std::string&);

Option names(std::string name, std::string placeholder, Words& target, std::string help) {
  return {.name = std::move(name),
          .placeholder = std::move(placeholder),
          .help = std::move(help),
          .takes = Option::Takes::words,
          .set = [&target](const Words& words) { target = split_words(words, ","); },
          .get = [&target] { return unless_empty(target); }};
}

Option sizes(std::string name, std::string placeholder, std::vector<Index>& target, std::string help) {
  return {.name = std::move(name),
          .placeholder = std::move(placeholder),
          .help = std::move(help),
          .takes = Option::Takes::words,
          .is_whole = true,
          .set =
              [&target](const Words& words) {
                target.clear();
                for (const std::string& size : split_words(words, ",x "))
                  target.push_back(parse_number<Index>(size, {1}));
              },
          .get = [&target] { return unless_empty(target); },
          .check =
              [&target] {
                for (const Index size : target) parse_number<Index>(std::to_string(size), {1});
              }};
}

Option path(std::string name, std::string placeholder, std::string& target, std::string help) {
  return {.name = std::move(name),
          .placeholder = std::move(placeholder),
          .help = std::move(help),
          .set = [&target](const Words& words) { target = expand_home(words[0]); },
          .get = [&target] { return target.empty() ? Option::Value() : absolute_path(target); }};
}

Option paths(std::string name, Words& target, std::string help) {
  const auto each = [](Words words, std::string (*change)(const std::string&)) {
    std::ranges::transform(words, words.begin(), change);
    return words;
  };
  return {.name = std::move(name),
          .placeholder = "PATH...",
          .help = std::move(help),
          .takes = Option::Takes::words,
          .set = [&target, each](const Words& words) { target = each(words, expand_home); },
          .get = [&target, each] { return unless_empty(each(target, absolute_path)); }};
}

std::string to_string(const Option::Value& value) {
  return std::visit(
      []<class Held>(const Held& held) -> std::string {
        if constexpr (std::same_as<Held, std::monostate>) {
          return "";
        } else if constexpr (std::same_as<Held, Words> || std::same_as<Held, std::vector<Index>>) {
          return fmt::to_string(fmt::join(held, ","));
        } else {
          return fmt::format("{}", held);
        }
      },
      value);
}

std::string dashed(std::string_view name) { return fmt::format("--{}", name); }

std::string nearest(const std::string& word, const Words& known) {
  // A name within the word, or the reverse, counts as near: "batch-size" should suggest "batch".
  return *std::ranges::min_element(known, {}, [&](const std::string& name) {
    const bool nested = std::min(word.size(), name.size()) > 3 &&
                        (word.find(name) != std::string::npos || name.find(word) != std::string::npos);
    const std::size_t distance = edit_distance(word, name);
    return std::pair(nested ? std::min<std::size_t>(distance, 2) : distance, distance);
  });
}

}  // namespace whorl::workflows
