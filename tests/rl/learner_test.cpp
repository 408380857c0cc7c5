#include <whorl/apps/rl/learner.h>
#include <whorl/core/autograd.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/expectations.h>

#include <cmath>
#include <future>
#include <numeric>

namespace whorl::rl {
namespace {

using testing::Each;
using testing::FloatNear;
using testing::Pointwise;

/// A game of one step. The flow in an element is all +1 or all -1, and the best action for it is 0.65 or 0.35.
struct Game {
  Mesh mesh;
  double sigma = 0.05;

  static double best_for(Index element) { return element % 2 == 0 ? 0.65 : 0.35; }

  std::vector<float> state() const {
    std::vector<float> values;
    for (Index element = 0; element < mesh.elements; ++element)
      values.insert(values.end(), mesh.state_size() / mesh.elements, element % 2 == 0 ? 1 : -1);
    return values;
  }

  std::vector<float> means_of(const Learner& learner) const {
    const NoGradient no_gradient;
    return (*learner.copy_of_actor())(Tensor::from_values(mesh.shape_of(1), state())).values();
  }

  std::vector<Peers> play(const Learner& learner, Index episodes, const Random& noise) const {
    std::vector<Peers> played;
    const std::vector<float> means = means_of(learner);
    for (Index episode = 0; episode < episodes; ++episode) {
      Transition step{.state = state(), .means = means, .reward = 1};
      for (Index i = 0; i < mesh.elements; ++i) {
        step.actions.push_back(means[i] + static_cast<float>(sigma * noise.fork(episode).normal(i)));
        step.reward -= std::pow(step.actions[i] - best_for(i), 2);
      }
      played.push_back({Trajectory{step}});
    }
    return played;
  }
};

TEST(Networks, HaveRelexisSizes) {
  EXPECT_EQ(Actor(6).initialize({}).count(), 3293);
  EXPECT_EQ(Actor(8).initialize({}).count(), 656 + 1736 + 868 + 218 + 17);
  EXPECT_EQ(Critic({}).initialize({}).count(), 3293 + 65 * 64 + 65 * 16 + 17);
}

TEST(Networks, StartNearAnotherConstant) {
  const Game game{.mesh = {.elements = 2, .points = 6}};
  EXPECT_THAT(game.means_of(Learner(game.mesh, {.initial_cs = 0.05}, {}, 1)), Each(FloatNear(0.1F, 0.04F)));
}

TEST(Networks, StartNearAConstantOfAQuarter) {
  const Game game{.mesh = {.elements = 2, .points = 6}};
  EXPECT_THAT(game.means_of(Learner(game.mesh, {}, {}, 1)), Each(FloatNear(0.5, 0.1F)));
  EXPECT_EQ(constant_of(0.5), 0.25);
  EXPECT_EQ(constant_of(-0.1F), 0);
  EXPECT_EQ(constant_of(1.1F), 0.5);
}

TEST(Networks, SeeEachElementAsASampleWithThreeChannels) {
  const Mesh mesh{.elements = 5, .points = 4};
  std::vector<float> sent(mesh.state_size());
  std::iota(sent.begin(), sent.end(), 0);
  const int element = 3;
  const int cell = (1 * 4 + 2) * 4 + 3;
  EXPECT_EQ(mesh.reordered(sent.data())[(element * 64 + cell) * 3 + 2], (2 * 64 + cell) * 5 + element);
}

TEST(Learner, FindsTheBestActionForEachState) {
  const Game game{.mesh = {.elements = 2, .points = 4}};
  for (const bool each_element : {false, true}) {
    Learner learner(game.mesh,
                    {.clipping = {.sigma = game.sigma, .each_element = each_element}, .lr = 1e-3, .epochs = 2}, {}, 1);
    Losses losses;
    for (int iteration = 0; iteration < 40; ++iteration)
      losses = learner.learn(game.play(learner, 16, Random(iteration)), Random(0));
    EXPECT_THAT(game.means_of(learner), Pointwise(FloatNear(0.04F), std::vector{0.65F, 0.35F}));
    EXPECT_EQ(learner.updates(), 80);
    EXPECT_LT(losses.value, 0.05);
  }
}

// A state of this mesh is so large that each passes through the networks alone.
TEST(Learner, GathersAWholeBatchWhateverItsOrder) {
  const Game game{.mesh = {.elements = 1400, .points = 4}};
  const auto means_after = [&](const Random& order) {
    Learner learner(game.mesh, {.clipping = {.sigma = game.sigma}, .lr = 1e-3, .epochs = 1}, {}, 1);
    learner.learn(game.play(learner, 3, Random(5)), order);
    return game.means_of(learner);
  };
  std::uint64_t other = 1;
  while (Random(other).fork(0).shuffled(2, 3) == Random(0).fork(0).shuffled(2, 3)) ++other;
  EXPECT_THAT(means_after(Random(other)), Pointwise(FloatNear(1e-4F), means_after(Random(0))));
}

TEST(Learner, LearnsAlikeOnEachDeviceAndOnAThreadOfItsOwn) {
  const Game game{.mesh = {.elements = 2, .points = 6}};
  const PpoOptions options{.clipping = {.sigma = game.sigma}, .lr = 3e-4, .epochs = 2, .batch = 3};
  Learner expected(game.mesh, options, {}, 1);
  const std::vector<Peers> episodes = game.play(expected, 4, Random(1));
  const Losses losses = expected.learn(episodes, Random(2));
  EXPECT_GT(std::abs(game.means_of(expected)[0] - episodes[0][0][0].means[0]), 1e-3);
  for (const Device device : test::devices()) {
    Learner learner(game.mesh, options, device, 1);
    const Losses got = std::async(std::launch::async, [&] { return learner.learn(episodes, Random(2)); }).get();
    EXPECT_NEAR(got.policy, losses.policy, 1e-3);
    EXPECT_NEAR(got.value, losses.value, 1e-3);
    EXPECT_THAT(game.means_of(learner), Pointwise(FloatNear(2e-4F), game.means_of(expected)));
  }
}

}  // namespace
}  // namespace whorl::rl
