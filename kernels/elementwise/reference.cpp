#include <whorl/kernels/elementwise/functions.h>
#include <whorl/kernels/reference.h>

namespace whorl::kernels::elementwise {
namespace {

double broadcast_value(const View& input, Index sample, const Extent& cell, Index channel) {
  const Shape& own = input.shape;
  return at(input, sample % own.n, each_axis([&](int axis) { return cell[axis] % own.space()[axis]; }),
            channel % own.c);
}

void interpret(const Evaluate& args, const Context& /*context*/) {
  for_each_value(args.subject().shape, [&](Index sample, const Extent& cell, Index channel) {
    std::array<double, Program::max_registers> registers{};
    for (const Instruction& step : std::span(args.program.code).first(args.program.length)) {
      if (step.op == Op::store) {
        double& place = at(args.outputs[step.to], sample, cell, channel);
        place = registers[step.a] + (args.outputs[step.to].accumulate ? place : 0);
      } else if (arity_of(step.op) == 0) {
        registers[step.to] =
            step.op == Op::load ? broadcast_value(args.inputs[step.a], sample, cell, channel) : step.number;
      } else {
        with_primitive<double>(step.op, [&](const auto& function) {
          registers[step.to] = function(registers[step.a], registers[step.b], registers[step.c]);
        });
      }
    }
  });
}

const Register row(reference(interpret));

}  // namespace
}  // namespace whorl::kernels::elementwise
