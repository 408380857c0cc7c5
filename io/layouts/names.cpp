#include <whorl/io/layouts/names.h>
#include <whorl/io/layouts/paths.h>

#include <algorithm>
#include <charconv>
#include <map>

namespace whorl::io::detail {

char letter_for(std::string name) {
  static const std::map<std::string, char> words{
      {"time", 't'},       {"times", 't'},     {"step", 't'},        {"snapshot", 't'},   {"frame", 't'},
      {"lon", 'x'},        {"longitude", 'x'}, {"west", 'x'},        {"lat", 'y'},        {"latitude", 'y'},
      {"south", 'y'},      {"lev", 'z'},       {"level", 'z'},       {"plev", 'z'},       {"depth", 'z'},
      {"height", 'z'},     {"altitude", 'z'},  {"bottom", 'z'},      {"comp", 'c'},       {"component", 'c'},
      {"components", 'c'}, {"channel", 'c'},   {"c", 'c'},           {"sample", 'n'},     {"batch", 'n'},
      {"member", 'n'},     {"ensemble", 'n'},  {"realization", 'n'}, {"trajectory", 'n'}, {"n", 'n'}};
  name = lower_case(name);
  if (name.starts_with("n_")) name.erase(0, 2);
  if (name == "sim_time" || name == "valid_time" || name == "ocean_time") return 't';
  for (const char* points : {"_rho", "_u", "_v", "_w", "_psi"}) {  // of ROMS
    for (const auto& [start, letter] : {std::pair("xi", 'x'), {"eta", 'y'}, {"s", 'z'}}) {
      if (name.starts_with(start) && name == std::string(start) + points) return letter;
    }
  }
  if (name.ends_with("_level")) return 'z';
  const std::string word = name.substr(0, name.find_first_of("_- "));
  if (const auto found = words.find(word); found != words.end()) return found->second;
  for (const char letter : {'t', 'x', 'y', 'z'}) {
    const std::string alone(1, letter);
    const bool is_staggered = letter != 't' && word.size() == 2 && word[0] == letter &&
                              std::string_view("tuvwcfghm").find(word[1]) != std::string_view::npos;
    if (word == alone || word == "n" + alone || word == alone + "coor" || word == alone + "dim" || is_staggered)
      return letter;
  }
  return 0;
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

std::vector<std::string> words_in(const std::string& name) {
  std::vector<std::string> words(1);
  for (const char letter : lower_case(name)) {
    if (letter >= 'a' && letter <= 'z') {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

bool has_any_word(const std::string& name, std::span<const std::string_view> words) {
  const std::vector<std::string> own = words_in(name);
  return std::ranges::find_first_of(own, words) != own.end();
}

bool names_statistics(const std::string& path) {
  static constexpr auto words = std::to_array<std::string_view>(
      {"mean", "means", "avg", "average", "averages", "averaged", "tavg", "timeavg", "rms", "stddev", "variance",
       "stat", "stats", "statistics", "checkpoint", "checkpoints", "chk", "ckpt"});
  return has_any_word(path, words);
}

NumberedName::NumberedName(std::string_view name) {
  for (std::size_t at = 0; at < name.size();) {
    const std::string_view number = number_at(name, at);
    pattern += number.empty() ? name[at] : '#';
    if (!number.empty()) std::from_chars(number.begin(), number.end(), numbers.emplace_back());
    at += std::max<std::size_t>(number.size(), 1);
  }
}

}  // namespace whorl::io::detail
