#include <whorl/nn/ops/expression.h>
#include <whorl/nn/ops/formula.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/reduce.h>
#include <whorl/nn/ops/reduce_steps.h>

#include <algorithm>
#include <map>
#include <utility>

namespace whorl {

struct detail::Expression {
  kernels::elementwise::Op op;
  std::vector<Operand> operands;
};

namespace nn {
namespace {

using kernels::elementwise::Evaluate;
using kernels::elementwise::max_operands;
using kernels::elementwise::Op;
using kernels::elementwise::Program;

thread_local bool fusing = false;

/// Returns the shape, the type and the device of an op's result. It is bfloat16 only if all its largest operands are.
View result_of(std::string_view name, std::span<const Tensor> operands) {
  require(!operands.empty(), "{}: expected at least one tensor.", name);
  std::array<Index, 5> sizes = Shape().sizes();
  for (const Tensor& x : operands) {
    require_together(name, operands.front(), x);
    for (int axis = 0; axis < 5; ++axis) {
      const Index own = x.shape().sizes()[axis];
      require(own == 1 || sizes[axis] == 1 || own == sizes[axis],
              "{}: the shapes {} and {} do not broadcast. Along each axis they must be equal, or one must be 1.", name,
              Shape::of(sizes), x.shape());
      if (own != 1) sizes[axis] = own;
    }
  }
  for (const Tensor& x : operands) {
    if (x.shape().n != sizes[0]) require_samples_along_n(name, x);
  }
  // The number of samples is left out, since it differs from rank to rank.
  const auto sample_size = [](const Tensor& x) { return x.shape().with_samples(1).size(); };
  const Tensor& largest =
      *std::ranges::max_element(operands, {}, [&](const Tensor& x) { return std::pair(sample_size(x), x.dtype()); });
  return {.shape = Shape::of(sizes), .dtype = largest.dtype(), .device = largest.device()};
}

/// Gives a result the partition and the placement of its operands.
Tensor placed_like(Tensor result, std::span<const Tensor> operands) {
  for (const Tensor& x : operands) {
    if (x.placement().part && !result.placement().is_sharded()) result = result.with_placement(x.placement());
    if (x.partition()) result = result.with_partition(x.partition());
  }
  return result;
}

/// An expression as a formula of the tensors that have values.
class Chain {
 public:
  explicit Chain(const Tensor& expression) : like_(expression), result_(term_of(expression)) {
    require(inputs_.size() < max_operands, "fuse: a chain takes at most {} tensors, not {}. Split it in two.",
            max_operands - 1, inputs_.size());
    settle_shares();
  }

  Tensor evaluate() && {
    Tensor y = placed_like(like_.sibling(like_.shape()), inputs_);
    Evaluate forward{.program = formula_.compile(std::array{result_}), .outputs = {y}};
    std::ranges::copy(inputs_, forward.inputs.begin());
    kernels::run(forward);
    if (NoGradient::active() || std::ranges::none_of(inputs_, &Tensor::requires_gradient)) return y;

    Backward backward;
    const auto count = static_cast<int>(inputs_.size());
    const Formula::Term dy = formula_.input(count);
    const std::vector<std::optional<Formula::Term>> gradients = formula_.gradients(result_, dy, count);
    std::vector<Tensor> tracked;
    std::vector<Formula::Term> computed;
    for (int i = 0; i < count; ++i) {
      const Tensor& x = inputs_[i];
      if (!x.requires_gradient() || !gradients[i]) continue;
      const bool is_broadcast = x.shape() != y.shape();
      const bool is_dy = gradients[i] == dy && (is_broadcast || x.dtype() == y.dtype());
      (is_dy ? backward.passed : backward.computed).push_back({.gradient = Gradient(x), .is_broadcast = is_broadcast});
      if (!is_dy) computed.push_back(gradients[i].value_or(0));
      tracked.push_back(x);
    }
    backward.program = formula_.compile(computed);
    backward.saved.resize(count);
    for (const auto& step : std::span(backward.program.code).first(backward.program.length)) {
      if (step.op == Op::load && step.a < count) backward.saved[step.a] = inputs_[step.a].detached();
    }
    return record_placed(y, tracked, std::move(backward));
  }

 private:
  struct Backward {
    struct Target {
      Gradient gradient;
      bool is_broadcast;
    };

    void operator()(const Tensor& dy) const {
      Evaluate args{.program = program};
      std::ranges::copy(saved, args.inputs.begin());
      args.inputs[saved.size()] = dy;
      std::vector<Tensor> terms(computed.size());  // of the sums over the axes along which an input was repeated
      for (std::size_t i = 0; i < computed.size(); ++i) {
        if (computed[i].is_broadcast) terms[i] = dy.wide_sibling(dy.shape());
        args.outputs[i] = computed[i].is_broadcast ? terms[i] : computed[i].gradient.output();
      }
      if (!computed.empty()) kernels::run(args);
      for (std::size_t i = 0; i < computed.size(); ++i) {
        if (computed[i].is_broadcast) sum_into(terms[i], 1, computed[i].gradient.output());
      }
      for (const auto& [gradient, is_broadcast] : passed)
        is_broadcast ? sum_into(dy, 1, gradient.output()) : pass_gradient(gradient, dy);
    }

    Program program;
    std::vector<Tensor> saved;  ///< Only the inputs that the program reads are defined.
    std::vector<Target> computed;
    std::vector<Target> passed;  ///< These take dy as it is.
  };

  Formula::Term term_of(const Operand& operand) {
    if (operand.is_number) return formula_.constant(operand.number);
    const Tensor& x = operand.tensor;
    if (!x.expression()) {
      const auto identity = [](const Tensor& one) {
        return std::tuple(one.view().data, one.shape(), one.dtype(), Gradient(one));
      };
      const auto number = std::ranges::find(inputs_, identity(x), identity) - inputs_.begin();
      if (number == std::ssize(inputs_)) inputs_.push_back(x);
      return formula_.input(static_cast<int>(number));
    }
    if (const auto known = terms_.find(x.expression().get()); known != terms_.end()) return known->second;
    std::array<Formula::Term, 3> terms{};
    std::ranges::transform(x.expression()->operands, terms.begin(),
                           [&](const Operand& inner) { return term_of(inner); });
    return terms_[x.expression().get()] = formula_.apply(x.expression()->op, terms[0], terms[1], terms[2]);
  }

  /// A sum of shares, such as a loss with several terms, stays a share. Any other use needs the whole values.
  void settle_shares() {
    std::vector<bool> is_share;
    is_share.reserve(inputs_.size());
    for (const Tensor& x : inputs_) is_share.push_back(x.placement().is_partial);
    const auto first = std::ranges::find(is_share, true) - is_share.begin();
    if (first == std::ssize(inputs_)) return;
    const bool has_samples = std::ranges::any_of(inputs_, [](const Tensor& x) { return x.placement().is_sharded(); });
    const auto weight = static_cast<float>(inputs_[first].placement().part->weight());
    if (const auto share = has_samples ? std::nullopt : formula_.share_of(result_, is_share, weight)) {
      result_ = *share;
    } else {
      std::ranges::transform(inputs_, inputs_.begin(), all_reduce);
    }
  }

  Tensor like_;
  Formula formula_;
  std::vector<Tensor> inputs_;
  std::map<const whorl::detail::Expression*, Formula::Term> terms_;
  Formula::Term result_;
};

}  // namespace

bool is_fusing() { return fusing; }

Tensor fuse(const std::function<Tensor()>& chain) {
  if (fusing) return chain();
  Tensor result;
  {
    fusing = true;
    const std::unique_ptr<bool, void (*)(bool*)> restore(&fusing, [](bool* flag) { *flag = false; });
    result = chain();
  }
  return result.expression() ? Chain(result).evaluate() : result;
}

Tensor apply_primitive(std::string_view name, Op op, std::vector<Operand> operands) {
  std::vector<Tensor> tensors;
  for (const Operand& operand : operands) {
    if (!operand.is_number) tensors.push_back(operand.tensor);
  }
  const View like = result_of(name, tensors);
  auto expression =
      std::make_shared<whorl::detail::Expression>(whorl::detail::Expression{.op = op, .operands = std::move(operands)});
  const Tensor result = placed_like(Tensor::of_expression(std::move(expression), like), tensors);
  return fusing ? result : Chain(result).evaluate();
}

void broadcast_into(const Tensor& x, float factor, const Output& y) {
  Formula formula;
  const Formula::Term term = formula.apply(Op::multiply, formula.input(0), formula.constant(factor));
  kernels::run(Evaluate{.program = formula.compile(std::array{term}), .inputs = {x}, .outputs = {y}});
}

}  // namespace nn
}  // namespace whorl
