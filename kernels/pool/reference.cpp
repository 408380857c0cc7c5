#include <whorl/kernels/pool/op.h>
#include <whorl/kernels/reference.h>

#include <cmath>

namespace whorl::kernels::pool {
namespace {

template <class Visit>
void for_each_in_window(const Extent& window, const Extent& output, const Visit& visit) {
  for_each_cell(window, [&](const Extent& tap) {
    visit(Extent{output[0] * window[0] + tap[0], output[1] * window[1] + tap[1], output[2] * window[2] + tap[2]});
  });
}

Extent winner(const Extent& window, const View& x, Index sample, const Extent& output, Index channel) {
  Extent best{output[0] * window[0], output[1] * window[1], output[2] * window[2]};
  for_each_in_window(window, output, [&](const Extent& input) {
    const double value = at(x, sample, input, channel);
    if (value > at(x, sample, best, channel) || std::isnan(value)) best = input;
  });
  return best;
}

void average(const Average& args, const Context& /*context*/) {
  start_sum(args.y);
  for_each_value(args.y.shape, [&](Index sample, const Extent& output, Index channel) {
    for_each_in_window(args.window, output, [&](const Extent& input) {
      at(args.y, sample, output, channel) +=
          at(args.x, sample, input, channel) / static_cast<double>(volume(args.window));
    });
  });
}

void average_backward(const AverageBackward& args, const Context& /*context*/) {
  start_sum(args.dx);
  for_each_value(args.dy.shape, [&](Index sample, const Extent& output, Index channel) {
    for_each_in_window(args.window, output, [&](const Extent& input) {
      at(args.dx, sample, input, channel) +=
          at(args.dy, sample, output, channel) / static_cast<double>(volume(args.window));
    });
  });
}

void max(const Max& args, const Context& /*context*/) {
  for_each_value(args.y.shape, [&](Index sample, const Extent& output, Index channel) {
    at(args.y, sample, output, channel) =
        at(args.x, sample, winner(args.window, args.x, sample, output, channel), channel);
  });
}

void max_backward(const MaxBackward& args, const Context& /*context*/) {
  start_sum(args.dx);
  for_each_value(args.dy.shape, [&](Index sample, const Extent& output, Index channel) {
    at(args.dx, sample, winner(args.window, args.x, sample, output, channel), channel) +=
        at(args.dy, sample, output, channel);
  });
}

const Register average_row(reference(average));
const Register average_backward_row(reference(average_backward));
const Register max_row(reference(max));
const Register max_backward_row(reference(max_backward));

}  // namespace
}  // namespace whorl::kernels::pool
