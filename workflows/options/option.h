// A flag is data, so that one table serves the command line, --help, case files and config.toml.
#pragma once

#include <whorl/core/shape.h>

#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace whorl::workflows {

using Words = std::vector<std::string>;

struct Option {
  enum class Takes : std::uint8_t { nothing, one_word, words };
  /// The first alternative is a flag that is not set.
  using Value = std::variant<std::monostate, bool, Index, double, std::string, Words, std::vector<Index>>;

  std::string name;  ///< Without the dashes.
  std::string placeholder;
  std::string help;
  Takes takes = Takes::one_word;
  bool is_whole = false;  ///< It takes whole numbers.
  /// Throws an InputError that goes on from the flag's name: "must be ...".
  std::function<void(const Words&)> set;
  std::function<Value()> get;
  /// Throws as `set` does if the target's present value is not allowed. Empty if every value is.
  std::function<void()> check;
};

struct OptionGroup {
  std::string title;
  std::vector<Option> options;
};

/// Both ends are allowed.
template <class Number>
struct Limits {
  Number least = 0;
  Number most = std::numeric_limits<Number>::max();
};

// Each of these keeps a reference to its target.

Option toggle(std::string name, bool& target, std::string help);
Option text(std::string name, std::string placeholder, std::string& target, std::string help);
Option choice(std::string name, std::string& target, const Words& choices, std::string help);

/// The target is an Index or a double, or an optional one.
template <class Target, class Number>
Option number(const std::string& name, const std::string& placeholder, Target& target, Limits<Number> limits,
              const std::string& help);

/// Separated by commas or spaces.
Option names(std::string name, std::string placeholder, Words& target, std::string help);
Option sizes(std::string name, std::string placeholder, std::vector<Index>& target, std::string help);

/// A leading "~/" is the home folder, even where no shell has seen it. They are recorded as absolute paths.
Option path(std::string name, std::string placeholder, std::string& target, std::string help);
Option paths(std::string name, Words& target, std::string help);

/// Returns whether an option with this value is set: not empty, and not false.
inline bool is_given(const Option::Value& value) { return value != Option::Value() && value != Option::Value(false); }

/// As a user would type it after the flag.
std::string to_string(const Option::Value& value);

/// The known word that is fewest edits away.
std::string nearest(const std::string& word, const Words& known);

}  // namespace whorl::workflows
