// The CPU's convolution under plans that the planner might choose only on other processors or sizes, and fused kernels
// on fields too large for the emulator.
#include <fmt/ranges.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/core/random.h>
#include <whorl/kernels/conv/cpu/bf16_convolution.h>
#include <whorl/kernels/conv/cpu/bf16_weight_gradient.h>
#include <whorl/kernels/conv/cpu/convolution.h>
#include <whorl/kernels/conv/cpu/weight_gradient.h>
#include <whorl/kernels/fused/cpu_rows.h>
#include <whorl/tests/kernels/bf16_stand_ins.h>
#include <whorl/tests/kernels/check.h>
#include <whorl/tests/kernels/draw.h>
#include <whorl/tests/kernels/variants.h>
#include <whorl/whorl.h>

namespace whorl::test {
namespace {

using namespace kernels;
using implicit_gemm::GemmProblem;
using implicit_gemm::Plan;

/// The same noise in float32 and float64. For a bf16 unit, the float64 tensor holds the values rounded to bfloat16.
struct Twins {
  explicit Twins(const Shape& shape, const bf16::Unit* unit = nullptr)
      : single(Tensor::empty(shape)), exact(Tensor::empty(shape, Device::cpu(), DType::float64)) {
    const Random random(shape.size());
    for (Index i = 0; i < shape.size(); ++i) {
      const float value = single.data<float>()[i] = static_cast<float>(random.normal(i));
      exact.data<double>()[i] = unit != nullptr ? static_cast<float>(Bfloat16(value)) : value;
    }
  }

  void assert_alike() const {
    const std::vector<float> values = single.values();
    const auto close = all_close(Values(values.begin(), values.end()), {exact.data<double>(), values.size()}, 2e-5);
    if (!close) RC_FAIL(close.message());
  }

  Tensor single;
  Tensor exact;
};

Plan draw_plan(const GemmProblem& unfolded) {
  Plan plan{.problem = unfolded.folded(draw(0, 1) == 0 ? 1 : draw(2, 5)),
            .micro_kernel = cpu::micro_kernels()[draw(0, 2)]};
  double growth = 1;
  for (int axis = 0; axis < 3; ++axis) {
    for (const implicit_gemm::Scheme& scheme : implicit_gemm::schemes()) {
      const bool fits = plan.problem.taps[axis] == scheme.taps * plan.problem.stride[axis];
      if (!fits || plan.schemes[axis] != nullptr || growth * scheme.error_growth > 8 || draw(0, 2) == 0) continue;
      plan.schemes[axis] = &scheme;
      growth *= scheme.error_growth;
    }
    plan.gemm_rows[axis] = draw(1, plan.gemm_rows_per_sample()[axis]);
  }
  return plan;
}

Plan draw_plan(const GemmProblem& unfolded, const bf16::Unit* unit) {
  if (unit == nullptr) return draw_plan(unfolded);
  Plan plan = implicit_gemm::bf16_plan(unfolded.folded(draw(0, 1) == 0 ? 1 : draw(2, 5)), *unit);
  plan.gemm_rows =
      each_axis([&](int axis) { return round_up(draw(1, plan.gemm_rows_per_sample()[axis]), plan.gemm_rows[axis]); });
  return plan;
}

/// Returns exactly the scratch memory that was asked for, so that AddressSanitizer sees an overrun.
template <class Kernel>
std::vector<float> scratch_for(const Kernel& kernel) {
  return std::vector<float>(kernel.scratch_floats(), NAN);
}

template <class Kernel>
void convolve(const Plan& plan, const Twins& input, const Twins& w, const Twins& result) {
  const Kernel convolution(plan);
  convolution.run(*fused::field_source(input.single), w.single.data<float>(), *fused::field_sink(result.single),
                  scratch_for(convolution).data());
  result.assert_alike();
}

template <class Kernel>
void correlate(const Plan& plan, const Twins& input, const Twins& result, const Twins& dw) {
  const Kernel gradient(plan);
  gradient.run(*fused::field_source(input.single), *fused::field_source(result.single), dw.single,
               scratch_for(gradient).data());
  dw.assert_alike();
}

template <class Convolution, class WeightGradient>
void check_drawn_plans(const bf16::Unit* unit) {
  host::set_threads(static_cast<int>(draw(1, 4)));
  const auto dimensions = static_cast<int>(draw(1, 3));
  const Extent kernel = draw_extent(dimensions, 1, 6);
  const conv::Window window{.stride = draw_extent(dimensions, 1, draw(1, 3)),
                            .padding = each_axis([&](int axis) { return draw(0, kernel[axis] - 1); })};
  const Extent outputs = draw_extent(dimensions, 1, std::array{50, 11, 5}[dimensions - 1]);
  const Extent inputs = each_axis([&](int axis) {
    return std::max<Index>(
        1, (outputs[axis] - 1) * window.stride[axis] + kernel[axis] - window.padding[axis] - draw(0, 1));
  });
  const Twins x(Shape::of(draw(1, 2), inputs, draw(1, dimensions == 3 ? 5 : 18)), unit);
  const Twins y(Shape::of(x.single.shape().n, outputs, draw(1, std::array{50, 26, 9}[dimensions - 1])), unit);
  const Twins w(Shape::of(y.single.shape().c, kernel, x.single.shape().c), unit);
  const Twins new_x(x.single.shape());
  const Twins new_y(y.single.shape());
  const Twins new_w(w.single.shape());
  run(conv::Forward{.window = window, .x = x.exact, .w = w.exact, .y = new_y.exact});
  run(conv::BackwardData{.window = window, .dy = y.exact, .w = w.exact, .dx = new_x.exact});
  run(conv::BackwardWeights{.window = window, .x = x.exact, .dy = y.exact, .dw = new_w.exact});

  const GemmProblem forward = GemmProblem::forward(window, x.single.shape(), w.single.shape(), y.single.shape());
  const GemmProblem backward = GemmProblem::backward(window, y.single.shape(), w.single.shape(), x.single.shape());
  convolve<Convolution>(draw_plan(forward, unit), x, w, new_y);
  convolve<Convolution>(draw_plan(backward, unit), y, w, new_x);
  correlate<WeightGradient>(draw_plan(forward, unit), x, y, new_w);
  if (window.stride == Extent{1, 1, 1}) correlate<WeightGradient>(draw_plan(backward, unit), y, x, new_w);
}

TEST(ImplicitGemm, AnyPlanAgreesWithTheReference) {
  const int usual_threads = host::threads();
  check_property([] { check_drawn_plans<implicit_gemm::Convolution, implicit_gemm::WeightGradient>(nullptr); }, 300);
  host::set_threads(usual_threads);
}

TEST(ImplicitGemm, AnyBf16PlanAgreesWithTheReferenceOnRoundedOperands) {
  const int usual_threads = host::threads();
  for (const bf16::Unit& unit : bf16_units()) {
    SCOPED_TRACE(unit.name);
    check_property([&] { check_drawn_plans<implicit_gemm::Bf16Convolution, implicit_gemm::Bf16WeightGradient>(&unit); },
                   100);
  }
  host::set_threads(usual_threads);
}

TEST(ImplicitGemm, AGuidedSchedulesTasksFollowOneAnotherAndCoverTheItems) {
  check_property([] {
    const cpu::GuidedSchedule schedule{
        .items = draw(1, 200), .workers = static_cast<int>(draw(1, 9)), .rounds = static_cast<int>(draw(1, 5))};
    Index next = 0;
    for (int task = 0; task < schedule.count(); ++task) {
      RC_ASSERT(schedule[task].first == next);
      RC_ASSERT(schedule[task].count >= 0);
      next = schedule[task].end();
    }
    RC_ASSERT(next == schedule.items);
  });
}

Case long_rows(Index channels, nn::Resize resize) {
  const Shape inputs{.c = channels};
  const Shape outputs{.c = 5};
  return {fmt::format("{} channels, resize {}", channels, static_cast<int>(resize)),
          {{1, 2, 2, 2400 / channels, channels}, {5, 1, 3, 3, channels}, inputs, inputs, outputs, outputs},
          [resize](const Tensors& in) {
            const nn::Prologue before{
                .norm = nn::NormStep{in[2], in[3]}, .resize = resize, .factor = {1, 2, 2}, .slope = 0.2F};
            const nn::ConvGeometry same{.padding = {.before = {0, 1, 1}, .after = {0, 1, 1}}};
            return nn::prepare(nn::fused_conv(in[0], before, in[1], same, {}, {.measure = true}),
                               {.norm = nn::NormStep{in[4], in[5]}});
          }};
}

TEST(ImplicitGemm, FusedStepsTakeRowsInPieces) {
  for (const Index channels : {3, 40}) {
    for (const auto resize : {nn::Resize::none, nn::Resize::upsample_to_corners, nn::Resize::max_pool}) {
      const Expectation expectation(long_rows(channels, resize));
      with_each_variant(Target::cpu, [&](const std::string& variant) {
        EXPECT_TRUE(expectation.is_met(Device::cpu())) << expectation.name() << ", preferring '" << variant << "'";
      });
    }
  }
}

TEST(ImplicitGemm, StepsRepeatBitForBitAtEachThreadCount) {
  const int usual_threads = host::threads();
  const auto weights_after_training = [](const std::string& preset, int dimensions, const Shape& batch) {
    const auto model = nn::Autoencoder::create(nn::design_autoencoder(preset, dimensions, batch, {.ratio = 8}));
    nn::Adam adam(model->initialize(Device::cpu()), {.lr = 1e-2F});
    nn::TrainingStep step(*model, adam, {});
    const Tensor x = Twins(batch).single;
    for (int i = 0; i < 2; ++i)
      step({.input = x, .target = x, .global_samples = batch.n, .global_values = batch.size()});
    return adam.parameters().values().values();
  };
  for (const int threads : {2, 5}) {
    host::set_threads(threads);
    for (const auto& [preset, dimensions, batch] :
         {std::tuple{"ai4hpc", 2, Shape{3, 1, 32, 44, 3}}, {"ai4hpc-3d", 3, {1, 8, 12, 16, 2}}}) {
      EXPECT_EQ(weights_after_training(preset, dimensions, batch), weights_after_training(preset, dimensions, batch))
          << preset << " on " << threads;
    }
  }
  host::set_threads(usual_threads);
}

TEST(ImplicitGemm, ASampleRoundsAlikeInAnyBatchOnAnyThreads) {
  const int usual_threads = host::threads();
  for (const Shape& shape : {Shape{9, 1, 12, 16, 2}, Shape{9, 1, 33, 41, 3}, Shape{9, 8, 12, 16, 3}}) {
    const auto cae = nn::Autoencoder::create(nn::design_autoencoder("cae", shape.d > 1 ? 3 : 2, shape, {.ratio = 4}));
    cae->initialize(Device::cpu());
    const Tensor batch = Twins(shape).single;
    host::set_threads(5);
    const std::vector<float> in_batch = (*cae)(batch).alias(shape.with_samples(1)).values();
    host::set_threads(1);
    EXPECT_EQ((*cae)(batch.alias(shape.with_samples(1))).values(), in_batch) << to_string(shape);
  }
  host::set_threads(usual_threads);
}

TEST(ImplicitGemm, ScratchForWideLayersDoesNotGrowWithTheThreads) {
  const int usual_threads = host::threads();
  host::set_threads(64);
  const Shape field{4, 16, 16, 16, 512};
  const Shape weights{512, 3, 3, 3, 512};
  const GemmProblem problem = GemmProblem::forward({.padding = {1, 1, 1}}, field, weights, field);
  const Plan plan =
      implicit_gemm::best_plan(problem, implicit_gemm::Direction::weight_gradient, implicit_gemm::Method::winograd)
          .value_or(implicit_gemm::PlanWithCost())
          .plan;
  EXPECT_LT(implicit_gemm::WeightGradient(plan).scratch_floats(), 32 * weights.size());
  EXPECT_LT(implicit_gemm::Convolution(plan).scratch_floats(), 32 * weights.size());
  host::set_threads(usual_threads);
}

TEST(ImplicitGemm, ANormAfterAConvolutionSurvivesALargeMean) {
  const Twins x({1, 1, 40, 50, 3});
  const Tensor one = Tensor::from_values({.c = 3}, std::vector<float>{1, 1, 1});
  const nn::TensorWithStats y = nn::finish(x.single, nn::scale(one, 1000), {.measure = true});
  const std::vector<float> fused = nn::prepare(y, {.norm = nn::NormStep{one, one}}).values();
  const std::vector<float> centred = nn::batch_norm(x.single, one, one).values();
  EXPECT_THAT(fused, testing::Pointwise(testing::FloatNear(3e-4F), centred));
}

}  // namespace
}  // namespace whorl::test
