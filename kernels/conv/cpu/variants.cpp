// Registers the CPU's variants: "direct" and "winograd" for all convolutions, and "bf16" for the fused ones.
#include <whorl/core/error.h>
#include <whorl/kernels/conv/cpu/bf16_convolution.h>
#include <whorl/kernels/conv/cpu/bf16_weight_gradient.h>
#include <whorl/kernels/conv/cpu/convolution.h>
#include <whorl/kernels/conv/cpu/weight_gradient.h>
#include <whorl/kernels/fused/cpu_rows.h>

#include <bit>

namespace whorl::kernels::implicit_gemm {
namespace {

using fused::as_fused;
using fused::Conv;
using fused::ConvBackwardData;
using fused::ConvBackwardWeights;

std::optional<PlanWithCost> plan_for(const fused::Geometry& geometry, bool transposed, const Shape& from,
                                     const Shape& w, const Shape& to, Direction direction, Method method) {
  if (method == Method::bf16 && !geometry.bf16) return std::nullopt;
  if (transposed && !geometry.needs_no_fold(to, from)) return std::nullopt;
  const GemmProblem problem = (transposed ? GemmProblem::backward : GemmProblem::forward)(geometry.window, from, w, to);
  return best_plan(problem.with(geometry.boundaries), direction, method);
}

std::optional<PlanWithCost> plan_for(const Conv& args, Method method) {
  return plan_for(args.geometry, args.geometry.transposed, args.input.shape(), args.w.shape, args.y.shape,
                  Direction::forward, method);
}

std::optional<PlanWithCost> plan_for(const ConvBackwardData& args, Method method) {
  return plan_for(args.geometry, !args.geometry.transposed, args.dy.shape, args.w.shape, args.dz.shape,
                  Direction::input_gradient, method);
}

// At stride 1, x and dy can swap roles in the GEMM, which fills the SIMD lanes when dy has few channels.
std::optional<PlanWithCost> plan_for(const ConvBackwardWeights& args, Method method) {
  Shape x = args.input.shape();
  Shape dy = args.dy.shape;
  if (args.geometry.transposed) std::swap(x, dy);
  const auto usual = plan_for(args.geometry, false, x, args.dw.shape, dy, Direction::weight_gradient, method);
  if (!usual || args.geometry.window.stride != Extent{1, 1, 1}) return usual;
  const auto swapped = plan_for(args.geometry, true, dy, args.dw.shape, x, Direction::weight_gradient, method);
  return swapped && swapped->cycles < usual->cycles ? swapped : usual;
}

template <class Kernel>
void execute(const Plan& plan, const Conv& args, float* scratch) {
  Kernel(plan).run(*fused::stage_source(args.input), args.w.as(),
                   *fused::epilogue_sink(args.epilogue, args.y, args.sums), scratch);
}

template <class Kernel>
void execute(const Plan& plan, const ConvBackwardData& args, float* scratch) {
  const auto sink =
      args.stage.does_nothing() ? fused::field_sink(args.dz) : fused::backward_sink(args.stage, args.dz, args.sums);
  Kernel(plan).run(*fused::field_source(args.dy), args.w.as(), *sink, scratch);
}

template <class Kernel>
void execute(const Plan& plan, const ConvBackwardWeights& args, float* scratch) {
  auto input = fused::stage_source(args.input);
  auto result_gradient = fused::field_source(args.dy);
  if (plan.problem.transposed != args.geometry.transposed) std::swap(input, result_gradient);
  Kernel(plan).run(*input, *result_gradient, args.dw, scratch);
}

template <class Args, Method By>
using KernelFor = std::conditional_t<requires(Args args) { args.dw; },
                                     std::conditional_t<By == Method::bf16, Bf16WeightGradient, WeightGradient>,
                                     std::conditional_t<By == Method::bf16, Bf16Convolution, Convolution>>;

template <class Args, Method By>
PlanWithCost required_plan(const Args& args) {
  const std::optional<PlanWithCost> plan = plan_for(as_fused(args), By);
  if (!plan) throw Error("A convolution was given to a variant that does not support it.");
  return *plan;
}

template <class Args, Method By>
std::size_t scratch_bytes(const Args& args) {
  const Plan plan = required_plan<Args, By>(args).plan;
  const std::size_t bytes = KernelFor<Args, By>(plan).scratch_floats() * sizeof(float);
  return bytes < std::size_t{1} << 25U ? std::bit_ceil(bytes) : bytes;  // so that layers share the pool's blocks
}

template <class Args, Method By>
void run(const Args& args, const Context& context) {
  execute<KernelFor<Args, By>>(required_plan<Args, By>(args).plan, as_fused(args),
                               static_cast<float*>(context.scratch));
}

/// Each method has more rounding error than the methods before it, so it runs only where none of those is cheaper.
template <class Args, Method By>
bool pays(const Args& args) {
  const double cycles = required_plan<Args, By>(args).cycles;
  return std::ranges::none_of(std::array{Method::direct, Method::winograd}, [&](Method earlier) {
    const std::optional<PlanWithCost> plan = earlier < By ? plan_for(as_fused(args), earlier) : std::nullopt;
    return plan && plan->cycles < cycles;
  });
}

template <class Args, Method By>
Variant<Args> variant(std::string_view name) noexcept {
  return {.name = name,
          .run = run<Args, By>,
          .scratch_bytes = scratch_bytes<Args, By>,
          .supports = [](const Args& args) { return plan_for(as_fused(args), By).has_value(); },
          .preference = static_cast<int>(By),
          .pays = pays<Args, By>};
}

template <class Args>
struct Rows {
  Register<Args> direct{variant<Args, Method::direct>("direct")};
  Register<Args> winograd{variant<Args, Method::winograd>("winograd")};
};

template <class Args>
struct FusedRows : Rows<Args> {
  Register<Args> bf16{variant<Args, Method::bf16>("bf16")};
};

const Rows<conv::Forward> forward_rows;
const Rows<conv::BackwardData> backward_data_rows;
const Rows<conv::BackwardWeights> backward_weights_rows;
const FusedRows<Conv> fused_forward_rows;
const FusedRows<ConvBackwardData> fused_backward_data_rows;
const FusedRows<ConvBackwardWeights> fused_backward_weights_rows;

}  // namespace
}  // namespace whorl::kernels::implicit_gemm
