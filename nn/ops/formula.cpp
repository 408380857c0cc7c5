#include <whorl/core/check.h>
#include <whorl/nn/ops/formula.h>

#include <algorithm>
#include <numbers>

namespace whorl::nn {
namespace {

using kernels::elementwise::arity_of;
using kernels::elementwise::Op;
using kernels::elementwise::Program;

/// A term with operators, so that the derivatives read as they do on paper.
struct Symbol {
  Formula* formula;
  Formula::Term term;

  Symbol then(Op op, Symbol b = {}, Symbol c = {}) const { return {formula, formula->apply(op, term, b.term, c.term)}; }
  Symbol operator+(Symbol other) const { return then(Op::add, other); }
  Symbol operator-(Symbol other) const { return then(Op::subtract, other); }
  Symbol operator*(Symbol other) const { return then(Op::multiply, other); }
  Symbol operator/(Symbol other) const { return then(Op::divide, other); }
};

/// Returns the gradients of the operands of y = op(a, b, c).
std::array<std::optional<Symbol>, 3> chain_rule(Op op, Symbol a, Symbol b, Symbol y, Symbol dy) {
  const auto number = [&](double value) { return Symbol{y.formula, y.formula->constant(static_cast<float>(value))}; };
  switch (op) {
    case Op::add: return {dy, dy};
    case Op::subtract: return {dy, dy * number(-1)};
    case Op::multiply: return {dy * b, dy * a};
    case Op::divide: return {dy / b, dy / b * y * number(-1)};
    case Op::abs: return {dy * (number(0).then(Op::less, a) - a.then(Op::less, number(0)))};
    case Op::sqrt: return {dy / (y + y)};
    case Op::exp: return {dy * y};
    case Op::log: return {dy / a};
    case Op::log1p: return {dy / (a + number(1))};
    case Op::sin: return {dy * a.then(Op::cos)};
    case Op::cos: return {dy * a.then(Op::sin) * number(-1)};
    case Op::tanh: return {dy * (number(1) - y * y)};
    case Op::sigmoid: return {dy * y * (number(1) - y)};
    case Op::erf: return {dy * (a * a * number(-1)).then(Op::exp) * number(2 * std::numbers::inv_sqrtpi)};
    case Op::where: return {std::nullopt, a.then(Op::where, dy, number(0)), a.then(Op::where, number(0), dy)};
    case Op::pow:  // A base or an exponent of 0 has the limit 0, as in PyTorch.
      return {b.then(Op::where, dy * b * a.then(Op::pow, b - number(1)), number(0)),
              a.then(Op::where, dy * y * a.then(Op::log), number(0))};
    default: return {};
  }
}

}  // namespace

Formula::Term Formula::add(const Node& node) {
  const auto found = std::ranges::find(nodes_, node);
  if (found != nodes_.end()) return static_cast<Term>(found - nodes_.begin());
  nodes_.push_back(node);
  return static_cast<Term>(nodes_.size()) - 1;
}

// An operand that the op lacks repeats the first, so that a kernel may read all three.
Formula::Term Formula::apply(Op op, Term a, Term b, Term c) {
  return add({.op = op, .operands = {a, arity_of(op) > 1 ? b : a, arity_of(op) > 2 ? c : a}});
}

std::vector<std::optional<Formula::Term>> Formula::gradients(Term result, Term result_gradient, int inputs) {
  std::vector<std::optional<Term>> of_terms(result + 1);
  std::vector<std::optional<Term>> of_inputs(inputs);
  of_terms[result] = result_gradient;
  for (Term term = result; term >= 0; --term) {
    const std::optional<Term> gradient = of_terms[term];
    if (!gradient) continue;
    const auto [op, operands, number] = nodes_[term];
    if (op == Op::load) of_inputs[operands[0]] = gradient;
    const auto parts = chain_rule(op, {this, operands[0]}, {this, operands[1]}, {this, term}, {this, *gradient});
    for (int i = 0; i < arity_of(op); ++i) {
      std::optional<Term>& sum = of_terms[operands[i]];
      if (const std::optional<Symbol>& part = parts[i]) sum = sum ? apply(Op::add, *sum, part->term) : part->term;
    }
  }
  return of_inputs;
}

std::optional<Formula::Term> Formula::share_of(Term result, const std::vector<bool>& is_share, float weight) {
  std::vector<std::optional<Term>> shares(result + 1);  // absent for a term that is the same on all ranks
  const auto share = [&](Term term) {
    return shares[term] ? shares[term].value_or(0) : apply(Op::multiply, term, constant(weight));
  };
  for (Term term = 0; term <= result; ++term) {
    const auto [op, operands, number] = nodes_[term];
    const auto [a, b, c] = operands;
    if (op == Op::load && is_share[a]) shares[term] = term;
    if (arity_of(op) == 0 || (!shares[a] && !shares[b] && !shares[c])) continue;
    if (op == Op::add || op == Op::subtract || op == Op::detach) {
      shares[term] = apply(op, share(a), share(b));
    } else if ((op == Op::multiply || op == Op::divide) && !shares[b]) {
      shares[term] = apply(op, share(a), b);
    } else if (op == Op::multiply && !shares[a]) {
      shares[term] = apply(op, a, share(b));
    } else {
      return std::nullopt;
    }
  }
  return share(result);
}

Program Formula::compile(std::span<const Term> outputs) const {
  std::vector<int> uses(nodes_.size());
  for (const Term output : outputs) ++uses[output];
  for (Term term = static_cast<Term>(nodes_.size()) - 1; term >= 0; --term) {
    for (int i = 0; uses[term] > 0 && i < 3 && arity_of(nodes_[term].op) > 0; ++i) ++uses[nodes_[term].operands[i]];
  }

  Program program;
  std::vector<std::optional<std::uint8_t>> places(nodes_.size());
  std::array<bool, Program::max_registers> is_taken{};
  const auto append = [&](const kernels::elementwise::Instruction& instruction) {
    require(program.length < Program::max_length && instruction.to < Program::max_registers,
            "fuse: the chain or its gradient is too long for one kernel. Split it in two.");
    program.code[program.length++] = instruction;
  };
  const auto use = [&](Term term) {
    const std::uint8_t place = places[term].value_or(0);
    if (--uses[term] == 0) is_taken[place] = false;
    return place;
  };
  // Depth first, so that few values are alive at once.
  const auto emit = [&](const auto& self, Term term) -> void {
    if (places[term]) return;
    const auto& [op, operands, number] = nodes_[term];
    kernels::elementwise::Instruction instruction{
        .op = op, .a = static_cast<std::uint8_t>(operands[0]), .number = number};
    if (arity_of(op) > 0) {
      for (const Term operand : operands) self(self, operand);
      instruction = {.op = op, .a = use(operands[0]), .b = use(operands[1]), .c = use(operands[2])};
    }
    instruction.to = static_cast<std::uint8_t>(std::ranges::find(is_taken, false) - is_taken.begin());
    append(instruction);
    is_taken[instruction.to] = true;
    places[term] = instruction.to;
    program.registers = std::max(program.registers, instruction.to + 1);
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    emit(emit, outputs[i]);
    append({.op = Op::store, .to = static_cast<std::uint8_t>(i), .a = use(outputs[i])});
  }
  return program;
}

}  // namespace whorl::nn
