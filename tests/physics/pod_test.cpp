#include <whorl/core/random.h>
#include <whorl/physics/patch_pod.h>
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
  EXPECT_THAT(PatchPod::fit(pieces, {1, 4, 4}, 2).reconstruct(unseen).values,
              Pointwise(FloatNear(1e-3F), unseen.values));
  pieces.values[1234] = 1e12F;
  EXPECT_THAT(PatchPod::fit(pieces, {1, 4, 4}, 2).reconstruct(unseen).values,
              Pointwise(FloatNear(0.05F), unseen.values));
}

TEST(PatchPod, NeverKeepsMoreThanTheModelAndComesBackFromItsFile) {
  const Shape shape{20, 1, 13, 18, 2};
  Index next = 0;
  const Fields noise = test::fields_of(shape, [&](Place) { return Random(3).normal(next++); });
  for (const Index allowed : {20, 59, 200}) {
    const PatchPod pod = PatchPod::fit_within(noise, shape, allowed, {1, 4, 4});
    EXPECT_LE(pod.coefficients(shape.space()), allowed);
    EXPECT_GT(pod.coefficients(shape.space()), allowed * 3 / 4);
    EXPECT_EQ(PatchPod::from_tensors(pod.to_tensors(), 2, "file").reconstruct(noise).values,
              pod.reconstruct(noise).values);
  }
}

}  // namespace
}  // namespace whorl::physics
