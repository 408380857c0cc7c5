#include <whorl/core/check.h>
#include <whorl/kernels/arithmetic/op.h>
#include <whorl/nn/modules/stored_variable.h>
#include <whorl/nn/ops/formula.h>
#include <whorl/nn/train/weight_average.h>

#include <cmath>

namespace whorl::nn {
namespace {

using kernels::elementwise::Op;

constexpr std::string_view average_prefix = "optimizer.average.";

Variable averaged(const Parameters::Entry& entry, const Tensor& average) {
  return {.shape = entry.variable.shape,
          .stored_axes = entry.variable.stored_axes,
          .value = average.alias(entry.variable.shape, entry.offset)};
}

}  // namespace

WeightAverage::WeightAverage(const std::vector<Optimizer*>& optimizers, double decay) : decay_(decay) {
  require(decay >= 0 && decay < 1, "fit: the average's decay must be from 0 to below 1, such as 0.999, not {}.", decay);
  for (const Optimizer* optimizer : optimizers) {
    const Tensor& weights = optimizer->parameters().values();
    if (decay == 0) continue;
    parts_.push_back({.parameters = optimizer->parameters(), .average = weights.sibling(weights.shape())});
    copy(parts_.back().average, weights, weights.device().stream());
  }
}

void WeightAverage::update(Index step) const {
  for (const auto& [parameters, average] : parts_) {
    Formula formula;
    const double rate = (1 - decay_) / (1 - std::pow(decay_, step));
    const Formula::Term difference = formula.apply(Op::subtract, formula.input(0), formula.input(1));
    const Formula::Term change = formula.apply(Op::multiply, difference, formula.constant(static_cast<float>(rate)));
    kernels::run(kernels::elementwise::Evaluate{.program = formula.compile(std::array{change}),
                                                .inputs = {parameters.values(), average},
                                                .outputs = {Output{average.view(), /*accumulate=*/true}}});
  }
}

// The CPU reads an input in place, so `detach` first copies the weights into a register. No third buffer is needed.
void WeightAverage::swap() const {
  for (const auto& [parameters, average] : parts_) {
    const kernels::elementwise::Program exchange{.length = 5,
                                                 .registers = 2,
                                                 .code = {{{.op = Op::load, .to = 0, .a = 0},
                                                           {.op = Op::detach, .to = 0},
                                                           {.op = Op::load, .to = 1, .a = 1},
                                                           {.op = Op::store, .to = 0, .a = 1},
                                                           {.op = Op::store, .to = 1, .a = 0}}}};
    kernels::run(kernels::elementwise::Evaluate{
        .program = exchange, .inputs = {parameters.values(), average}, .outputs = {parameters.values(), average}});
    if (parameters.rounded().defined())
      kernels::run(kernels::arithmetic::Cast{.x = parameters.values(), .y = parameters.rounded()});
  }
}

void WeightAverage::add_to(io::TensorFile& checkpoint) const {
  for (const auto& [parameters, average] : parts_) {
    for (const Parameters::Entry& entry : parameters.entries())
      checkpoint.tensors[std::string(average_prefix) + entry.name] = to_stored(averaged(entry, average));
  }
}

void WeightAverage::take_from(io::TensorFile& checkpoint, const std::string& source) const {
  for (const auto& [parameters, average] : parts_) {
    for (const Parameters::Entry& entry : parameters.entries()) {
      const std::string name = std::string(average_prefix) + entry.name;
      assign_stored(averaged(entry, average), checkpoint, checkpoint.tensors.contains(name) ? name : entry.name,
                    source);
    }
  }
  std::erase_if(checkpoint.tensors, [&](const auto& named) { return named.first.starts_with(average_prefix); });
}

}  // namespace whorl::nn
