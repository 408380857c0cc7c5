// `--axes` and `--slice`: what each stored axis means, and which of its indices are taken.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/io/support/slab.h>

#include <cstdint>
#include <string>
#include <vector>

namespace whorl::io::detail {

enum class Role : std::uint8_t { sample, channel, space };

Role role_of(char letter);

/// Whether its `axes` are whole and make sense.
bool describes_itself(const Array& array);

/// The shortest letters that hold both, in order: "ntxyc" for "ntxy" and "nxyc". Empty if they contradict each other.
std::string merge_axes(const std::string& a, const std::string& b);

/// Throws the error that lists the possible readings, with `prefix` before each.
[[noreturn]] void ask_for_axes(const Array& array, const std::string& prefix);
[[noreturn]] void refuse_axes(const Array& array, const std::string& letters);

void check_axes(const std::string& letters);

constexpr int no_letter = -1;

/// Which of the letters each stored axis is. An array that has fewer axes either says which it lacks, as a part of
/// `described`, or lacks components. One that has more starts with axes of length 1, which have no letter.
std::vector<int> assign_letters(const Array& array, const std::string& letters, const std::string& described);

/// One for each letter.
std::vector<std::string> ranges_of(const std::string& slice, const std::string& letters);

/// `count` is 0 if the range takes nothing.
Steps parse_range(const std::string& range, Index size, const std::string& slice);

/// The pieces between separators, without the spaces round them.
std::vector<std::string> split(const std::string& text, char separator);

}  // namespace whorl::io::detail
