// Multi-head attention over the cells of each sample. As in FlashAttention (Dao et al., 2022), the scores are computed
// block by block and never stored, and the backward pass computes them again.
#pragma once

#include <whorl/kernels/table.h>

#include <cmath>

namespace whorl::kernels::attention {

/// Each head has a contiguous part of the channels. k and v have one shape, whose cells may differ from q's.
struct Problem {
  Index heads = 1;
  View q;
  View k;
  View v;
  View log_sums;  ///< For each of q's cells and each head, the logarithm of the softmax's denominator. Never bfloat16.

  constexpr Index queries() const { return volume(q.shape.space()); }
  constexpr Index keys() const { return volume(k.shape.space()); }
  constexpr Index channels() const { return q.shape.c; }
  constexpr Index width() const { return channels() / heads; }
  double scale() const { return 1 / std::sqrt(static_cast<double>(width())); }
  double flops_of_a_product() const { return 2 * static_cast<double>(q.size()) * static_cast<double>(keys()); }
};

/// y = softmax(scale q k') v. It also writes `log_sums`.
struct Forward {
  static constexpr std::string_view name = "attention.forward";
  Problem problem;
  View y;

  double flops() const { return 2 * problem.flops_of_a_product(); }
  auto operands() { return std::tie(problem.q, problem.k, problem.v, problem.log_sums, y); }
  constexpr const View& subject() const { return y; }
};

struct Backward {
  static constexpr std::string_view name = "attention.backward";
  Problem problem;
  View dy;
  View dots;  ///< Laid out as `log_sums`: the sums of dy * y.
  View dq;
  View dk;
  View dv;

  double flops() const { return 5 * problem.flops_of_a_product(); }
  auto operands() { return std::tie(problem.q, problem.k, problem.v, problem.log_sums, dy, dots, dq, dk, dv); }
  constexpr const View& subject() const { return dy; }
};

}  // namespace whorl::kernels::attention
