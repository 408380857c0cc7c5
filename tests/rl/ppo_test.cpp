#include <whorl/apps/rl/ppo.h>
#include <whorl/core/autograd.h>
#include <whorl/nn/losses/loss.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/expectations.h>

#include <cmath>

namespace whorl::rl {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

auto are_near(const std::vector<double>& expected) { return Pointwise(DoubleNear(1e-9), expected); }

TEST(Advantages, AreTheDiscountedSumsOfTheCriticsErrors) {
  const std::vector<double> rewards{1, 2, 3};
  const std::vector<float> values{4, 2, 1};
  EXPECT_THAT(advantages_of(rewards, values, 0.5, 0), are_near({1 + 1 - 4, 2 + 0.5 - 2, 3 - 1}));
  EXPECT_THAT(advantages_of(rewards, values, 0.5, 1), are_near({1 + 1 + 0.75 - 4, 2 + 1.5 - 2, 3 - 1}));
  EXPECT_THAT(advantages_of(rewards, values, 0.5, 0.8), are_near({-2 + 0.4 * 0.5 + 0.16 * 2, 0.5 + 0.4 * 2, 2}));
}

TEST(Shaping, CountsEachChangeForTheDiscountedStepsThatItLasts) {
  const std::vector<double> rewards{1, 3, 2, 6};
  EXPECT_THAT(shaped_rewards(rewards, 0.5), are_near({0, 2 * 1.75, -1 * 1.5, 4}));
  EXPECT_THAT(shaped_rewards({}, 0.5), testing::IsEmpty());
}

TEST(Shaping, ChangesAReturnOnlyByWhatTheEarlierRewardDecides) {
  const std::vector<double> rewards{1, 3, 2, 6};
  const std::vector<float> no_critic(4);
  const std::vector<double> plain = advantages_of(rewards, no_critic, 0.5, 1);
  const std::vector<double> shaped = advantages_of(shaped_rewards(rewards, 0.5), no_critic, 0.5, 1);
  EXPECT_DOUBLE_EQ(shaped[1], plain[1] - 1.75 * rewards[0]);
  EXPECT_DOUBLE_EQ(shaped[2], plain[2] - 1.5 * rewards[1]);
}

TEST(Advantages, LoseTheMeanOfTheOtherPeersThatLastAsLong) {
  std::vector<std::vector<double>> episodes{{1, 10, 7}, {2, 20}, {6}};
  subtract_peers(episodes);
  EXPECT_THAT(episodes, ElementsAre(are_near({1 - 4, -10, 7}), are_near({2 - 3.5, 10}), are_near({6 - 1.5})));
}

TEST(Advantages, AreStandardizedEvenIfAllAreEqual) {
  std::vector<double> values{2, 4, 4, 4, 5, 5, 7, 9};
  standardize(values);
  EXPECT_THAT(values, are_near({-1.5, -0.5, -0.5, -0.5, 0, 0, 1, 2}));
  values = {3, 3};
  standardize(values);
  EXPECT_THAT(values, ElementsAre(0, 0));
}

struct Evaluation {
  float loss;
  double clipped;
  std::vector<float> slopes;
};

Evaluation evaluate(const std::vector<float>& values, const Minibatch& minibatch, const Clipping& clipping,
                    Device device = {}) {
  const Tensor means = track(Tensor::from_values({.n = std::ssize(values)}, values, device));
  const PolicyLoss loss = clipped_loss(means, minibatch, clipping);
  backward(loss.sum, Tensor::from_values({}, std::array{1.0F}, device));
  return {loss.sum.item(), loss.clipped, Gradient(means).value().values()};
}

// An action of 1 that was drawn around 0 with a sigma of 1 has the ratio exp(m - m^2 / 2) under the mean m.
TEST(ClippedLoss, StopsOnlyTheRatiosThatHaveGoneFarTheWayTheyAreDriven) {
  const float near = std::exp(0.095F);
  const float above = std::exp(0.5F);
  const float below = std::exp(-1.5F);
  const Minibatch minibatch{.actions = std::vector<float>(5, 1),
                            .means = std::vector<float>(5),
                            .proximal_means = std::vector<float>(5),
                            .advantages = {2, 1, -1, 1, -1}};
  for (const Device device : test::devices()) {
    const Evaluation got = evaluate({0.1F, 1, 1, -1, -1}, minibatch, {.sigma = 1}, device);
    EXPECT_NEAR(got.loss, -2 * near - 1.2 + above - below + 0.8, 1e-5);
    EXPECT_EQ(got.clipped, 2);
    EXPECT_THAT(got.slopes, Pointwise(FloatNear(1e-5F), std::vector<float>{-2 * near * 0.9F, 0, 0, -2 * below, 0}));
  }
}

TEST(ClippedLoss, MultipliesTheElementsRatiosOrAveragesTheirLosses) {
  const Minibatch minibatch{.actions = {1, 1}, .means = {0, 0}, .proximal_means = {0, 0}, .advantages = {1}};
  const Evaluation joint = evaluate({0.1F, 0.1F}, minibatch, {.sigma = 1, .range = 0.25});
  EXPECT_NEAR(joint.loss, -std::exp(2 * 0.095), 1e-6);
  const Evaluation each = evaluate({0.1F, 0.5F}, minibatch, {.sigma = 1, .range = 0.25, .each_element = true});
  EXPECT_NEAR(each.loss, -(std::exp(0.095) + 1.25) / 2, 1e-6);
  EXPECT_EQ(each.clipped, 0.5);
  EXPECT_EQ(each.slopes[1], 0);
}

TEST(ClippedLoss, CentresItsRangeOnThePolicyThatBeganTheIteration) {
  const Minibatch stale{.actions = {1}, .means = {0}, .proximal_means = {0.5F}, .advantages = {1}};
  const double centre = std::exp(0.375);
  EXPECT_NEAR(evaluate({0.5F}, stale, {.sigma = 1}).slopes[0], -0.5 * centre, 1e-6);
  EXPECT_NEAR(evaluate({1}, stale, {.sigma = 1, .range = 0.1}).loss, -1.1 * centre, 1e-6);
}

TEST(ClippedLoss, HasTheGradientOfItsValue) {
  const std::vector<float> drawn{0.5F, 0.4F, 0.3F, 0.6F};
  const Minibatch minibatch{
      .actions = {0.55F, 0.3F, 0.42F, 0.58F}, .means = drawn, .proximal_means = drawn, .advantages = {1.5, -0.7}};
  for (const bool each_element : {false, true}) {
    const Clipping clipping{.sigma = 0.1, .each_element = each_element};
    const std::vector<float> means{0.51F, 0.405F, 0.295F, 0.61F};
    const std::vector<float> slopes = evaluate(means, minibatch, clipping).slopes;
    for (std::size_t i = 0; i < means.size(); ++i) {
      const auto loss_at = [&](float shift) {
        std::vector<float> shifted = means;
        shifted[i] += shift;
        return evaluate(shifted, minibatch, clipping).loss;
      };
      EXPECT_GT(std::abs(slopes[i]), 0.5);
      EXPECT_NEAR(slopes[i], (loss_at(1e-3F) - loss_at(-1e-3F)) / 2e-3, 5e-3);
    }
  }
}

}  // namespace
}  // namespace whorl::rl
