#include <whorl/apps/rl/command_template.h>
#include <whorl/core/check.h>

#include <algorithm>
#include <cctype>
#include <utility>

namespace whorl::rl {

CommandTemplate::CommandTemplate(const std::string& text) {
  char quote = 0;
  bool is_in_word = false;
  for (const char letter : text) {
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words_.emplace_back();
    if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words_.back() += letter;
    }
  }
  require(quote == 0, "--command has a {} that is never closed.", quote);
  for (const char* needed : {"start", "tag"})
    require(mentions(needed), "--command needs {{{}}}, as in \"flexi {{parameters}} {{start}} --tag {{tag}}\".",
            needed);
}

bool CommandTemplate::mentions(const std::string& placeholder) const {
  return std::ranges::any_of(
      words_, [&](const std::string& word) { return word.find('{' + placeholder + '}') != std::string::npos; });
}

std::vector<std::string> CommandTemplate::filled(const std::map<std::string, std::string>& values) const {
  std::vector<std::string> words = words_;
  for (std::string& word : words) {
    for (std::size_t open = word.find('{'); open != std::string::npos; open = word.find('{', open)) {
      const std::size_t close = word.find('}', open);
      const auto value =
          close == std::string::npos ? values.end() : values.find(word.substr(open + 1, close - open - 1));
      if (value == values.end()) {
        ++open;
        continue;
      }
      word.replace(open, close + 1 - open, value->second);
      open += value->second.size();
    }
  }
  return words;
}

}  // namespace whorl::rl
