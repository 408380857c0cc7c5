// An option described as data, so that one table serves the command line, its help, case files, config.toml, the
// checks on a continued run and the search space.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/workflows/support/words.h>

#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace whorl::workflows {

/// One row of a table of options. It reads and writes its target, which is a member of a plain options struct.
struct Option {
  enum class Takes : std::uint8_t { nothing, one_word, words };
  /// What a continued run may do with an option.
  enum class OnContinue : std::uint8_t {
    free,          ///< It may change silently. config.toml records it, and checkpoints do not.
    must_match,    ///< Another value is refused.
    may_change,    ///< Another value is accepted and reported.
    kept,          ///< As `may_change`, and if it is left unset, it keeps the value that the run had.
    not_recorded,  ///< It applies to one call, and no file records it.
  };
  /// `std::monostate` stands for an option that is not set.
  using Value = std::variant<std::monostate, bool, Index, double, std::string, Words, std::vector<Index>>;

  std::string name;         ///< Its words are joined by dashes, as in "weight-decay".
  std::string placeholder;  ///< Stands for the value in the help, as in "N".
  std::string help;
  Takes takes = Takes::one_word;
  bool is_whole = false;  ///< It takes whole numbers.
  /// Parses words into the target. The message of its InputError continues the option's name: "must be ...".
  std::function<void(const Words&)> set;
  std::function<Value()> get;
  /// Throws as `set` does if the target's present value is not allowed. Empty if every value is.
  std::function<void()> check;
  OnContinue on_continue = OnContinue::free;
  bool is_searchable = true;  ///< The trials of a search may differ in it.

  // Each of these returns the option with one property changed, as in `number(...).must_match()`.
  Option must_match() const { return with(OnContinue::must_match); }
  Option may_change() const { return with(OnContinue::may_change); }
  Option kept_if(bool condition) const { return with(condition ? OnContinue::kept : OnContinue::may_change); }
  Option kept() const { return with(OnContinue::kept); }
  Option not_recorded() const { return with(OnContinue::not_recorded); }
  Option with(OnContinue rule) const;
  /// For an option that decides what a trial is measured on, how long it is, or where it runs.
  Option not_searchable() const;
};

/// The options under one heading of the help and of config.toml.
struct OptionGroup {
  std::string title;
  std::vector<Option> options;
  bool identifies_search = true;  ///< A continued search must have the same values for these options.
};

/// The range of a number, with both ends included.
template <class Number>
struct Limits {
  Number least = 0;
  Number most = std::numeric_limits<Number>::max();
};

// The functions below each make an option. It keeps a reference to `target`, which must outlive it.

Option toggle(std::string name, bool& target, std::string help);
Option text(std::string name, std::string placeholder, std::string& target, std::string help);
Option choice(std::string name, std::string& target, const Words& choices, std::string help);

/// The target is an `Index` or a `double`, or a `std::optional` of either.
template <class Target, class Number>
Option number(const std::string& name, const std::string& placeholder, Target& target, Limits<Number> limits,
              const std::string& help);

/// A list of names, which commas may separate.
Option names(std::string name, std::string placeholder, Words& target, std::string help);
/// A list of positive whole numbers, which commas, spaces or an "x" may separate.
Option sizes(std::string name, std::string placeholder, std::vector<Index>& target, std::string help);

/// `set` expands a leading "~/" to the home folder, and `get` returns absolute paths.
Option path(std::string name, std::string placeholder, std::string& target, std::string help);
Option paths(std::string name, Words& target, std::string help);

/// Returns whether an option with this value is set: not empty, and not false.
inline bool is_given(const Option::Value& value) { return value != Option::Value() && value != Option::Value(false); }

/// Returns a value as a user would type it, with commas between the items of a list.
std::string to_string(const Option::Value& value);

/// Returns the name after two dashes. Checkpoints and search.json store options under this key, however messages
/// spell them, and the `whorl` program takes it as an argument.
std::string dashed(std::string_view name);

/// Returns the known word that is the fewest edits away from `word`.
std::string nearest(const std::string& word, const Words& known);

}  // namespace whorl::workflows
