// Interprets `Selection::axes` and `Selection::slice`: what each stored axis means, and which of its indices are read.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/io/support/hyperslab.h>

#include <cstdint>
#include <string>
#include <vector>

namespace whorl::io::detail {

enum class Role : std::uint8_t { sample, channel, space };

Role role_of(char letter);

/// Whether `array.axes` has a valid letter for every axis.
bool describes_itself(const Array& array);

/// Returns the shortest axes that contain both `a` and `b` in order, such as "ntxyc" for "ntxy" and "nxyc". The result
/// is empty if the two contradict each other.
std::string merge_axes(const std::string& a, const std::string& b);

/// Throws an InputError that lists the axes which the array could have, with `prefix` before each choice.
[[noreturn]] void ask_for_axes(const Array& array, const std::string& prefix);
/// Throws an InputError saying that `letters` do not fit the array's shape.
[[noreturn]] void refuse_axes(const Array& array, const std::string& letters);

/// Throws an InputError unless `letters` is a valid value of `Selection::axes`.
void check_axes(const std::string& letters);

constexpr int no_letter = -1;

/// Returns each stored axis's index in `letters`. `described` holds the merged axes that the files state. An array with
/// fewer axes than letters either states a part of `described`, or lacks the component axes. An array with more axes
/// must start with axes of length 1, which get `no_letter`.
std::vector<int> assign_letters(const Array& array, const std::string& letters, const std::string& described);

/// Splits a slice into one range for each letter, expanding "..." and missing ranges to ":".
std::vector<std::string> ranges_of(const std::string& slice, const std::string& letters);

/// Parses a NumPy range for an axis of length `size`. The result may be empty. `slice` is quoted in errors.
StridedRange parse_range(const std::string& range, Index size, const std::string& slice);

/// Splits text at each separator, and trims the spaces from the pieces.
std::vector<std::string> split(const std::string& text, char separator);

}  // namespace whorl::io::detail
