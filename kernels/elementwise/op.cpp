#include <whorl/kernels/elementwise/op.h>

#include <algorithm>

namespace whorl::kernels::elementwise {

std::vector<double> Evaluate::constants() const {
  std::vector<double> numbers;
  for (const Instruction& step : std::span(program.code).first(program.length))
    numbers.push_back(step.op == Op::constant ? step.number : static_cast<double>(step.op));
  return numbers;
}

Broadcast::Broadcast(const Evaluate& args) {
  const std::array<Index, 5> whole = args.subject().shape.sizes();
  std::array<Index, max_operands> steps{};
  steps.fill(1);
  std::array<bool, max_operands> earlier{};
  for (int axis = 4; axis >= 0; --axis) {
    if (whole[axis] == 1) continue;
    std::array<bool, max_operands> runs{};
    std::ranges::transform(args.inputs, runs.begin(), [&](const View& input) { return input.shape.sizes()[axis] > 1; });
    if (axes == 0 || runs != earlier) {
      for (int i = 0; i < max_operands; ++i) strides[i][axes] = runs[i] ? steps[i] : 0;
      sizes[axes++] = 1;
    }
    sizes[axes - 1] *= whole[axis];
    for (int i = 0; i < max_operands; ++i) steps[i] *= runs[i] ? whole[axis] : 1;
    earlier = runs;
  }
  axes = std::max(axes, 1);
}

}  // namespace whorl::kernels::elementwise
