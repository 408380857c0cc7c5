#include <whorl/core/check.h>
#include <whorl/kernels/optimizer/op.h>
#include <whorl/nn/optim/lamb.h>

namespace whorl::nn {

Lamb::Lamb(const Parameters& parameters, const LambOptions& options)
    : Optimizer(parameters, options.lr, options.clip, options.groups), options_(options) {
  add_buffer("mean");
  add_buffer("mean_square");
  constexpr Index block = kernels::optimizer::Tensors::block;
  require(parameters.values().size() <= block << 24, "Lamb takes at most {} parameters.", block << 24);
  std::vector<float> table;
  for (const auto& [name, variable, offset] : parameters.entries()) {
    table.push_back(static_cast<float>(divide_up(offset + variable.shape.size(), block)));
    table.push_back(variable.stored_axes > 1 ? 1 : 0);
  }
  table_ = Tensor::from_values({.w = std::ssize(parameters.entries()), .c = 2}, table, parameters.values().device());
}

void Lamb::update(const Slice& slice) {
  namespace steps = kernels::optimizer;
  const steps::Tensors tensors{.table = table_, .first = slice.first};
  const Tensor squares = table_.sibling(table_.shape());
  kernels::run(steps::Direction{.beta1 = options_.beta1,
                                .beta2 = options_.beta2,
                                .epsilon = options_.epsilon,
                                .weight_decay = slice.weight_decay.value_or(options_.weight_decay),
                                .step = slice.step,
                                .weights = slice.weights,
                                .gradients = slice.gradients,
                                .mean = buffer("mean"),
                                .mean_square = buffer("mean_square")});
  const Shape each{.c = tensors.count()};
  kernels::run(steps::Lengths{.tensors = tensors, .values = slice.weights, .squares = squares.alias(each)});
  kernels::run(steps::Lengths{.tensors = tensors, .values = slice.gradients, .squares = squares.alias(each, each.c)});
  sum_over_shards(squares);
  kernels::run(steps::Lamb{.tensors = tensors,
                           .learning_rate = slice.learning_rate,
                           .squares = squares,
                           .direction = slice.gradients,
                           .weights = slice.weights,
                           .rounded = slice.rounded});
}

}  // namespace whorl::nn
