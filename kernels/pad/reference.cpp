#include <whorl/kernels/pad/op.h>
#include <whorl/kernels/reference.h>

namespace whorl::kernels::pad {
namespace {

/// Walks a cell back inside its axis, one wrap or mirror at a time. False if it is a zero.
bool move_inside(Index& cell, Index size, Boundary boundary) {
  while (cell < 0 || cell >= size) {
    if (boundary == Boundary::zero) return false;
    if (boundary == Boundary::periodic) {
      cell += cell < 0 ? size : -size;
    } else if (boundary == Boundary::reflect && size > 1) {
      cell = cell < 0 ? -cell : 2 * (size - 1) - cell;
    } else {
      cell = cell < 0 ? 0 : size - 1;
    }
  }
  return true;
}

template <class Visit>
void for_each_pair(const Edges& edges, const View& x, const View& y, const Visit& visit) {
  for_each_value(y.shape, [&](Index sample, const Extent& output, Index channel) {
    Extent input{};
    for (int axis = 0; axis < 3; ++axis) {
      input[axis] = output[axis] - edges.before[axis];
      if (!move_inside(input[axis], x.shape.space()[axis], edges.boundaries[axis])) return;
    }
    visit(at(x, sample, input, channel), at(y, sample, output, channel));
  });
}

void forward(const Forward& args, const Context& /*context*/) {
  start_sum(args.y);
  for_each_pair(args.edges, args.x, args.y, [](double x, double& y) { y += x; });
}

void backward(const Backward& args, const Context& /*context*/) {
  start_sum(args.dx);
  for_each_pair(args.edges, args.dx, args.dy, [](double& dx, double dy) { dx += dy; });
}

const Register forward_row(reference(forward));
const Register backward_row(reference(backward));

}  // namespace
}  // namespace whorl::kernels::pad
