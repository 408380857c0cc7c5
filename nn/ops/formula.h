// Formulas of elementwise primitives: their derivatives, and their translation into a program for the kernel.
#pragma once

#include <whorl/kernels/elementwise/op.h>

#include <optional>
#include <span>
#include <vector>

namespace whorl::nn {

/// A list of terms, each of which uses only earlier ones. A term that is asked for twice is listed once.
class Formula {
 public:
  using Op = kernels::elementwise::Op;
  using Term = int;

  Term input(int number) { return add({.op = Op::load, .operands = {number}}); }
  Term constant(float number) { return add({.op = Op::constant, .number = number}); }
  Term apply(Op op, Term a, Term b = 0, Term c = 0);

  /// Returns the gradient of each of the first `inputs` inputs, given that of `result`. It is absent where none flows.
  std::vector<std::optional<Term>> gradients(Term result, Term result_gradient, int inputs);

  /// Some inputs are one rank's shares of sums. Returns a term that gives this rank's share of `result`, where `weight`
  /// is its share of a constant. Returns nothing unless the result is affine in those inputs.
  std::optional<Term> share_of(Term result, const std::vector<bool>& is_share, float weight);

  /// Returns a program that stores these terms to the outputs, in order. It reads input i from `inputs[i]`.
  kernels::elementwise::Program compile(std::span<const Term> outputs) const;

 private:
  struct Node {
    Op op;
    std::array<Term, 3> operands{};
    float number = 0;

    bool operator==(const Node&) const = default;
  };

  Term add(const Node& node);

  std::vector<Node> nodes_;
};

}  // namespace whorl::nn
