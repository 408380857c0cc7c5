// Enters the plain and the fused convolutions in their tables, as "direct" and "winograd".
#include <whorl/kernels/bricks/convolution.h>
#include <whorl/kernels/bricks/weight_gradient.h>
#include <whorl/kernels/fused/cpu_rows.h>

#include <bit>

namespace whorl::kernels::bricks {
namespace {

using fused::Conv;
using fused::ConvBackwardData;
using fused::ConvBackwardWeights;

// A plain convolution is a fused one with nothing round it.
Conv as_fused(const conv::Forward& args) {
  return {.window = args.window, .stage = {.x = args.x}, .w = args.w, .y = args.y};
}

ConvBackwardData as_fused(const conv::BackwardData& args) {
  return {.window = args.window, .dy = args.dy, .w = args.w, .stage = {.x = args.dx}, .dz = args.dx};
}

ConvBackwardWeights as_fused(const conv::BackwardWeights& args) {
  return {.window = args.window, .stage = {.x = args.x}, .dy = args.dy, .dw = args.dw};
}

template <class Args>
const Args& as_fused(const Args& args) {
  return args;
}

std::optional<PricedPlan> plan_for(const Conv& args, Method method) {
  return best_plan(Gather::forward(args.window, args.stage.shape(), args.w.shape, args.y.shape), Job::forward, method);
}

std::optional<PricedPlan> plan_for(const ConvBackwardData& args, Method method) {
  return best_plan(Gather::backward(args.window, args.dy.shape, args.w.shape, args.stage.x.shape), Job::input_gradient,
                   method);
}

// Without a stride, x and dy can trade places. That fills the lanes where dy has few channels.
std::optional<PricedPlan> plan_for(const ConvBackwardWeights& args, Method method) {
  const Shape x = args.stage.shape();
  const auto usual =
      best_plan(Gather::forward(args.window, x, args.dw.shape, args.dy.shape), Job::weight_gradient, method);
  if (!usual || args.window.stride != Extent{1, 1, 1}) return usual;
  const auto traded =
      best_plan(Gather::backward(args.window, args.dy.shape, args.dw.shape, x), Job::weight_gradient, method);
  return traded && traded->cycles < usual->cycles ? traded : usual;
}

void carry_out(const Plan& plan, const Conv& args, float* scratch) {
  Convolution(plan).run(*fused::result_of(args.stage), args.w.as(), *fused::into_ending(args.ending, args.y, args.sums),
                        scratch);
}

void carry_out(const Plan& plan, const ConvBackwardData& args, float* scratch) {
  const auto sink = args.stage.does_nothing() ? fused::into(args.dz) : fused::back_into(args.stage, args.dz, args.sums);
  Convolution(plan).run(*fused::values_of(args.dy), args.w.as(), *sink, scratch);
}

void carry_out(const Plan& plan, const ConvBackwardWeights& args, float* scratch) {
  auto input = fused::result_of(args.stage);
  auto result_gradient = fused::values_of(args.dy);
  if (plan.gather.transposed) std::swap(input, result_gradient);
  WeightGradient(plan).run(*input, *result_gradient, args.dw, scratch);
}

template <class Args, Method By>
Variant<Args> variant(std::string_view name) noexcept {
  static constexpr auto priced = [](const Args& args, Method method = By) { return plan_for(as_fused(args), method); };
  return {
      .name = name,
      .run =
          [](const Args& args, const Context& context) {
            carry_out(priced(args).value().plan, as_fused(args), static_cast<float*>(context.scratch));
          },
      .scratch_bytes =
          [](const Args& args) {
            const Plan plan = priced(args).value().plan;
            const Index floats = Args::name.ends_with("weights") ? WeightGradient(plan).scratch_floats()
                                                                 : Convolution(plan).scratch_floats();
            return std::bit_ceil(floats * sizeof(float));  // so that layers share the pool's blocks
          },
      .supports = [](const Args& args) { return priced(args).has_value(); },
      .preference = By == Method::winograd ? 1 : 0,
      .pays =
          [](const Args& args) { return priced(args).value().cycles <= priced(args, Method::direct).value().cycles; }};
}

template <class Args>
struct Rows {
  Register<Args> direct{variant<Args, Method::direct>("direct")};
  Register<Args> winograd{variant<Args, Method::winograd>("winograd")};
};

const Rows<conv::Forward> forward_rows;
const Rows<conv::BackwardData> backward_data_rows;
const Rows<conv::BackwardWeights> backward_weights_rows;
const Rows<Conv> fused_forward_rows;
const Rows<ConvBackwardData> fused_backward_data_rows;
const Rows<ConvBackwardWeights> fused_backward_weights_rows;

}  // namespace
}  // namespace whorl::kernels::bricks
