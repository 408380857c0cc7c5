// What the names of variables, groups and files suggest.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace whorl::io::detail {

/// Returns the axis letter that a name suggests: 't' for "time", 'x' for "lon" or "x-coordinate", and 0 if none.
char letter_for(std::string name);

/// The names of data sets and attributes that hold times, best first.
inline constexpr std::array<std::string_view, 8> time_names{"time",  "t",          "Time",     "TIME",
                                                            "times", "valid_time", "sim_time", "t-coordinate"};

std::string lower_case(std::string text);

/// Returns a name's runs of letters, in lower case: "time" and "avg" for "Time_avg2".
std::vector<std::string> words_in(const std::string& name);
bool has_any_word(const std::string& name, std::span<const std::string_view> words);

/// Whether a path has a word such as "mean" or "checkpoint", which marks data that is no snapshot.
bool names_statistics(const std::string& path);

/// A name taken apart into its numbers and the rest, as "t_12.h5" is into {12, 5} and "t_#.h#".
struct NumberedName {
  explicit NumberedName(std::string_view name);

  std::string pattern;
  std::vector<double> numbers;
};

}  // namespace whorl::io::detail
