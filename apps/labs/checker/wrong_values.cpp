#include <fmt/core.h>
#include <whorl/apps/labs/checker/wrong_values.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace whorl::labs {
namespace {

struct Position {
  Index n, z, y, x, c;
};

Position locate(const Shape& s, Index i) {
  return {i / (s.d * s.h * s.w * s.c), i / (s.h * s.w * s.c) % s.d, i / (s.w * s.c) % s.h, i / s.c % s.w, i % s.c};
}

bool is_at_edge(const Shape& shape, const Position& at) {
  const auto ends = [](Index place, Index size) { return size > 2 && (place == 0 || place == size - 1); };
  return ends(at.z, shape.d) || ends(at.y, shape.h) || ends(at.x, shape.w);
}

/// What the places of the wrong values suggest, if anything.
std::string pattern_of(const Shape& shape, const std::vector<Index>& wrong) {
  const auto all = [&](const auto& holds) {
    return std::ranges::all_of(wrong, [&](Index i) { return holds(locate(shape, i)); });
  };
  if (shape.cells() == 1 || wrong.size() < 4) return {};
  if (all([&](const Position& at) { return is_at_edge(shape, at); }))
    return " All of them lie on the field's edge: look at what you read where the window leaves the field.";
  if (all([](const Position& at) { return at.n > 0; }))
    return " The first sample is right: look at the offset of the others.";
  if (all([](const Position& at) { return at.c > 0; }))
    return " The first channel is right: remember that a cell's channels lie side by side.";
  return {};
}

}  // namespace

std::string name_of_value(const std::string& name, const Shape& shape, Index index) {
  if (shape.cells() == 1) return fmt::format("{}[{}]", name, index);
  const auto [n, z, y, x, c] = locate(shape, index);
  return fmt::format("{}[n={}, z={}, y={}, x={}, c={}]", name, n, z, y, x, c);
}

std::string explain_wrong_values(const Comparison& comparison) {
  const std::vector<double>& actual = comparison.actual;
  const std::vector<double>& expected = comparison.expected;
  const double typical = std::sqrt(std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0) /
                                   static_cast<double>(expected.size()));
  const auto is_near = [&](double value, double right) {
    return std::abs(value - right) <= comparison.tolerance * (std::abs(right) + typical);
  };
  std::vector<Index> wrong;
  for (Index i = 0; i < std::ssize(actual); ++i) {
    if (!is_near(actual[i], expected[i])) wrong.push_back(i);
  }
  if (wrong.empty()) return {};

  const Index first = wrong.front();
  const int digits = comparison.tolerance < 1e-6 ? 12 : 6;
  const std::string text = fmt::format(
      "Wrong values: {} of {}. The first is {}, which is {:.{}g} but should be {:.{}g}.", wrong.size(), actual.size(),
      name_of_value(comparison.name, comparison.shape, first), actual[first], digits, expected[first], digits);
  const auto is_overwritten = [&](Index i) { return is_near(actual[i] + comparison.before[i], expected[i]); };
  if (!comparison.before.empty() && std::ranges::all_of(wrong, is_overwritten))
    return text + " You overwrote what was there, but `accumulate` asks you to add to it.";
  return text + pattern_of(comparison.shape, wrong);
}

}  // namespace whorl::labs
