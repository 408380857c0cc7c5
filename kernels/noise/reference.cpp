#include <whorl/kernels/noise/value.h>
#include <whorl/kernels/reference.h>

namespace whorl::kernels::noise {
namespace {

void draw_exactly(const Draw& args, const Context& /*context*/) {
  for (Index i = 0; i < args.y.size(); ++i) values(args.y)[i] = value_at<double>(args, args.place_of(i));
}

const Register row(reference(draw_exactly));

}  // namespace
}  // namespace whorl::kernels::noise
