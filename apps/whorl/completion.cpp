// Shell completion. The scripts are made from the commands' tables of options, and never call whorl, since a key press
// must not start MPI.
#include <fmt/ranges.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/core/check.h>

#include <algorithm>

namespace whorl::app {
namespace {

struct Flag {
  std::string name;
  std::string help;
  std::string choices;  ///< Separated by spaces.
  bool takes_value = false;
};

std::vector<Flag> flags_of(const Command& command, const dist::World& world) {
  std::vector<Flag> flags{{.name = "help", .help = "List the flags"}};
  const auto see = [&](const Usage& usage) {
    for (const Option* flag : usage.options()) {
      // Capitals stand for a value of the user's, as in "FILE.svg|FILE.png".
      const bool is_choice =
          flag->placeholder.find('|') != std::string::npos &&
          std::ranges::none_of(flag->placeholder, [](char letter) { return letter >= 'A' && letter <= 'Z'; });
      flags.push_back(
          {flag->name, flag->help, is_choice ? flag->placeholder : "", flag->takes != Option::Takes::nothing});
      std::ranges::replace(flags.back().choices, '|', ' ');
    }
  };
  command.run({.world = world, .see_usage = see});
  return flags;
}

/// Returns the words that may follow each unfinished command: "" for none yet, and "bench".
std::map<std::string, Words> next_words() {
  std::map<std::string, Words> next{{"completion", {"bash", "zsh", "fish"}}};
  for (const Command& command : all_commands()) {
    const std::size_t space = command.name.find(' ');
    const std::string first(command.name.substr(0, space));
    if (std::ranges::count(next[""], first) == 0) next[""].push_back(first);
    if (space != std::string::npos) next[first].emplace_back(command.name.substr(space + 1));
  }
  return next;
}

/// Returns a shell function for both bash and zsh. Where the function offers nothing, the shells offer files.
std::string offers_function(const dist::World& world) {
  std::string cases = "    ' :-'*) echo --help --version ;;\n";
  for (const auto& [typed, words] : next_words())
    cases += fmt::format("    '{} :'*) echo {} ;;\n", typed, fmt::join(words, " "));
  for (const Command& command : all_commands()) {
    std::string names;
    for (const Flag& flag : flags_of(command, world)) {
      names += " --" + flag.name;
      if (!flag.choices.empty())
        cases += fmt::format("    '{} '*'--{} :'*) echo {} ;;\n", command.name, flag.name, flag.choices);
    }
    cases += fmt::format("    '{} '*':-'*) echo{} ;;\n", command.name, names);
  }
  return "# _whorl_offers WORDS-BEFORE WORD\n_whorl_offers() {\n  case \"$1 :$2\" in\n" + cases + "  esac\n}\n";
}

std::string for_bash(const dist::World& world) {
  return offers_function(world) + R"sh(
_whorl() {
  mapfile -t COMPREPLY < <(compgen -W "$(_whorl_offers "${COMP_WORDS[*]:1:COMP_CWORD-1}" "$2")" -- "$2")
}
complete -o default -F _whorl whorl
)sh";
}

std::string for_zsh(const dist::World& world) {
  return "#compdef whorl\n" + offers_function(world) + R"sh(
_whorl() {
  compadd -- $(_whorl_offers "${words[2,CURRENT-1]}" "$PREFIX") || _files
}
if [[ $funcstack[1] == _whorl ]]; then _whorl; else compdef _whorl whorl; fi
)sh";
}

std::string fish_word(const std::string& text) {
  std::string word = "'";
  for (const char letter : text)
    word += letter == '\'' || letter == '\\' ? std::string{'\\', letter} : std::string{letter};
  return word + "'";
}

std::string for_fish(const dist::World& world) {
  std::string script = R"sh(function __whorl_typed
    string match -q -- $argv[1] "$(commandline -opc | tail -n +2 | string join ' ') "
end
complete -c whorl -n '__whorl_typed " "' -l help -l version
)sh";
  for (const auto& [typed, words] : next_words())
    script += fmt::format("complete -c whorl -n '__whorl_typed \"{} \"' -f -a '{}'\n", typed, fmt::join(words, " "));
  for (const Command& command : all_commands()) {
    for (const Flag& flag : flags_of(command, world)) {
      const std::string value = flag.choices.empty() ? " -r" : " -x -a " + fish_word(flag.choices);
      script += fmt::format("complete -c whorl -n '__whorl_typed \"{} *\"' -l {}{} -d {}\n", command.name, flag.name,
                            flag.takes_value ? value : "", fish_word(flag.help));
    }
  }
  return script;
}

}  // namespace

void completion(const Invocation& invocation) {
  std::string shell;
  if (!parse(invocation, {.operands = {text("SHELL", "", shell, "bash, zsh or fish")},
                          .example = "source <(whorl completion bash)"}))
    return;
  const std::map<std::string, std::string (*)(const dist::World&)> scripts{
      {"bash", for_bash}, {"zsh", for_zsh}, {"fish", for_fish}};
  require(scripts.contains(shell), "The shell must be bash, zsh or fish, not '{}'.", shell);
  if (invocation.world.is_root()) fmt::print("{}", scripts.at(shell)(invocation.world));
}

}  // namespace whorl::app
