#include <whorl/core/random.h>
#include <whorl/physics/refined_pod.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/fields.h>

namespace whorl::physics {
namespace {

using test::Place;
using testing::FloatNear;
using testing::Pointwise;

/// Any patch of it is a constant and a mix of two modes.
Fields travelling_wave(const Shape& shape, double phase) {
  return test::fields_of(shape, [=](Place at) {
    return 2 + std::sin(phase + 0.1 * static_cast<double>(13 * at.n + 7 * at.x + 3 * at.y + 9 * at.c));
  });
}

TEST(Modes, AreTheDirectionsOfMostEnergyByEitherMethod) {
  for (const Index count : {2, 6}) {
    Rows rows{.length = 3, .values = {0, 3, 4, 1, 0, 0}};
    rows.values.resize(3 * count);
    Rows modes = leading_modes(rows, 2);
    for (float& value : modes.values) value = std::abs(value);
    EXPECT_THAT(modes.values, Pointwise(FloatNear(1e-6F), {0.F, 0.6F, 0.8F, 1.F, 0.F, 0.F}));
  }
}

TEST(PatchPod, RestoresAWaveFromTwoModesInSpiteOfAnOutlier) {
  Fields pieces = travelling_wave({40, 1, 12, 16, 2}, 0);
  const Fields unseen = travelling_wave({2, 1, 8, 20, 2}, 0.4);
  EXPECT_THAT(PatchPod::fit(pieces, PatchPod::Kind::random, {1, 4, 4}, 2).reconstruct(unseen).values,
              Pointwise(FloatNear(1e-3F), unseen.values));
  pieces.values[1234] = 1e12F;
  EXPECT_THAT(PatchPod::fit(pieces, PatchPod::Kind::random, {1, 4, 4}, 2).reconstruct(unseen).values,
              Pointwise(FloatNear(0.05F), unseen.values));
}

TEST(Modes, ByIterationReachAMillionthOfTheFirst) {
  const Fields fields = test::fields_of({40, 1, 1, 64, 1}, [](Place at) {
    double sum = 0;
    for (int k = 1; k <= 6; ++k)
      sum += std::pow(0.1, k - 1) * std::sin(k * (0.3 * static_cast<double>(at.x) + static_cast<double>(at.n)));
    return sum;
  });
  const Rows rows{.length = 64, .values = fields.values};
  const Rows modes = iterated_modes(rows, 12, 2);
  EXPECT_THAT(expand(project(rows, modes), modes).values, Pointwise(FloatNear(2e-6F), rows.values));
}

/// Holds out the last fifth of the fields.
PodData pod_data(const Shape& shape, const std::function<double(Place)>& value) {
  const Fields all = test::fields_of(shape, value);
  const Index frames = shape.n * 4 / 5;
  return {.training = samples_of(all, {.count = frames}),
          .validation = samples_of(all, {.first = frames, .count = shape.n - frames}),
          .field = shape.with_samples(1),
          .frames = frames,
          .is_whole = true};
}

double noise_at(Index a, Index b, Index c = 0) { return Random(a).fork(b).normal(c); }

/// Each sample is a random mix of five fixed fields of noise.
double five_modes(Place at) {
  double sum = 0;
  for (Index mode = 0; mode < 5; ++mode)
    sum += noise_at(0, mode, at.n) * noise_at(1, mode, (at.y * 100 + at.x) * 2 + at.c);
  return sum;
}

/// Each tile of 8 x 8 is a random mix of the same two tiles of noise.
double two_tile_modes(Place at) {
  const Index tile = (at.n * 100 + at.y / 8) * 100 + at.x / 8;
  return noise_at(0, 0, tile) * noise_at(1, 0, at.y % 8 * 8 + at.x % 8) +
         noise_at(0, 1, tile) * noise_at(1, 1, at.y % 8 * 8 + at.x % 8);
}

/// Waves of many lengths with random phases.
double smooth_waves(Place at) {
  double sum = 0;
  for (Index wave = 1; wave <= 40; ++wave) {
    const double phase =
        0.25 * (noise_at(2, wave) * static_cast<double>(at.x) + noise_at(3, wave) * static_cast<double>(at.y));
    sum += std::sin(phase + 100 * noise_at(4, wave, at.n));
  }
  return sum;
}

TEST(PodBaseline, FindsTheKindThatFitsTheFlow) {
  for (const auto& [flow, kind] :
       {std::pair{&five_modes, PatchPod::Kind::snapshot}, {&two_tile_modes, PatchPod::Kind::aligned}}) {
    const PodData data = pod_data({30, 1, 40, 48, 1}, flow);
    const PatchPod pod =
        PodBaseline::fit(data, kind == PatchPod::Kind::snapshot ? 10 : 60, {1, 8, 8}).for_fields({1, 40, 48}, 60);
    EXPECT_EQ(pod.kind, kind);
    EXPECT_LT(ChannelErrors(data.validation, pod.reconstruct(data.validation)).mean_vrmse(), 1e-5);
  }
}

TEST(PodBaseline, GivesSnapshotsAQuarterAsManyModesAsFrames) {
  const PodBaseline baseline = PodBaseline::fit(pod_data({20, 1, 40, 48, 1}, five_modes), 4, {1, 32, 32});
  EXPECT_EQ(baseline.for_fields({1, 40, 48}, 100).kind, PatchPod::Kind::snapshot);
  const PodBaseline roomier = PodBaseline::fit(pod_data({20, 1, 12, 12, 1}, five_modes), 5, {1, 12, 12});
  EXPECT_EQ(roomier.for_fields({1, 12, 12}, 5).modes.count(), 4);
}

TEST(PodBaseline, IsExactWithACoefficientForEachValue) {
  const PodData data = pod_data({12, 1, 31, 37, 2}, [](Place at) { return noise_at(at.n, at.y, at.x * 2 + at.c); });
  const Index values = Index{31} * 37 * 2;
  const PatchPod pod = PodBaseline::fit(data, values, {1, 8, 8}).for_fields({1, 31, 37}, values);
  EXPECT_LT(ChannelErrors(data.validation, pod.reconstruct(data.validation)).mean_vrmse(), 1e-5);
}

TEST(PodBaseline, NeverKeepsMoreThanTheModelAndComesBackFromItsFile) {
  const PodData data = pod_data({100, 1, 13, 18, 2}, [](Place at) { return noise_at(at.n, at.y, at.x * 2 + at.c); });
  for (const Index allowed : {20, 59, 200}) {
    const PodBaseline baseline = PodBaseline::fit(data, allowed, {1, 4, 4});
    const PodBaseline stored = PodBaseline::from_tensors(baseline.to_tensors(), 2, "file");
    for (const Extent& size : {Extent{1, 13, 18}, Extent{1, 14, 18}}) {
      const PatchPod pod = baseline.for_fields(size, allowed);
      EXPECT_LE(pod.coefficients(size), allowed);
      EXPECT_EQ(stored.for_fields(size, allowed).modes.values, pod.modes.values);
      EXPECT_EQ(stored.for_fields(size, allowed).kind, pod.kind);
    }
    EXPECT_GT(baseline.for_fields({1, 13, 18}, allowed).coefficients({1, 13, 18}), allowed * 3 / 4);
  }
}

std::pair<ChannelErrors, ChannelErrors> plain_and_refined(const PodData& data, Index coefficients) {
  const PodBaseline baseline = PodBaseline::fit(data, coefficients, {1, 8, 8});
  const Fields& truth = data.validation;
  return {{truth, baseline.for_fields(data.field.space(), coefficients).reconstruct(truth)},
          {truth, reconstruct(refine(baseline, data, coefficients, {}), truth, {})}};
}

TEST(RefinedPod, RestoresTilesBetterFromTheirNeighbours) {
  const auto [plain, refined] = plain_and_refined(pod_data({40, 1, 40, 48, 1}, smooth_waves), 60);
  EXPECT_LT(refined.mean_vrmse(), 0.9 * plain.mean_vrmse());
}

TEST(RefinedPod, SpendsNoModesOnAChannelOfNoise) {
  const auto [plain, refined] = plain_and_refined(
      pod_data({40, 1, 24, 24, 2},
               [](Place at) { return at.c == 0 ? smooth_waves(at) / 4.5 : noise_at(at.n, at.y, at.x); }),
      72);
  EXPECT_LT(refined.vrmse[0], 0.5 * plain.vrmse[0]);
}

TEST(RefinedPod, SpendsWhatSnapshotsLeaveOverOnTheRemainder) {
  const auto [plain, refined] = plain_and_refined(
      pod_data({40, 1, 40, 48, 2}, [](Place at) { return five_modes(at) + 1e-3 * smooth_waves(at); }), 40);
  EXPECT_LT(refined.mean_vrmse(), 0.9 * plain.mean_vrmse());
}

}  // namespace
}  // namespace whorl::physics
