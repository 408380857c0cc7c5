// Padding and cropping: cell `o` of y is cell `o - before` of x, or what the boundary puts there.
// A negative `before` crops the start of an axis, and a small y crops its end.
#pragma once

#include <whorl/core/boundary.h>
#include <whorl/kernels/table.h>

namespace whorl::kernels::pad {

struct Edges {
  Extent before{};
  Boundaries boundaries{};

  std::vector<double> constants() const {
    std::vector<double> numbers(before.begin(), before.end());
    for (const Boundary boundary : boundaries) numbers.push_back(static_cast<double>(boundary));
    return numbers;
  }
};

struct Forward {
  static constexpr std::string_view name = "pad.forward";
  Edges edges;
  View x;
  Output y;

  auto operands() { return std::tie(x, y); }
  constexpr const View& subject() const { return x; }
  std::vector<double> constants() const { return edges.constants(); }
};

struct Backward {
  static constexpr std::string_view name = "pad.backward";
  Edges edges;
  View dy;
  Output dx;

  auto operands() { return std::tie(dy, dx); }
  constexpr const View& subject() const { return dy; }
};

}  // namespace whorl::kernels::pad
