#include <whorl/kernels/layout/op.h>
#include <whorl/kernels/reference.h>

namespace whorl::kernels::layout {
namespace {

void copy_channels(const CopyChannels& args, const Context& /*context*/) {
  for_each_value(args.from.shape.with_channels(args.count), [&](Index sample, const Extent& cell, Index channel) {
    double& to = at(args.to, sample, cell, args.to_channel + channel);
    to = at(args.from, sample, cell, args.from_channel + channel) + (args.to.accumulate ? to : 0);
  });
}

void transpose(const Transpose& args, const Context& /*context*/) {
  const auto y = start_sum(args.y);
  for (Index matrix = 0; matrix < args.x.size(); matrix += args.rows * args.columns) {
    for (Index i = 0; i < args.rows; ++i) {
      for (Index j = 0; j < args.columns; ++j)
        y[matrix + j * args.rows + i] += values(args.x)[matrix + i * args.columns + j];
    }
  }
}

const Register copy_channels_row(reference(copy_channels));
const Register transpose_row(reference(transpose));

}  // namespace
}  // namespace whorl::kernels::layout
