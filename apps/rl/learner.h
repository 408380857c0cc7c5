#pragma once

#include <whorl/apps/rl/networks.h>
#include <whorl/apps/rl/ppo.h>
#include <whorl/core/random.h>
#include <whorl/nn/optim/adam.h>

#include <stop_token>

namespace whorl::rl {

struct Transition {
  std::vector<float> state;  ///< In the networks' order.
  std::vector<float> means;
  std::vector<float> actions;
  double reward = 0;
};

using Trajectory = std::vector<Transition>;
/// Episodes from one start state.
using Peers = std::vector<Trajectory>;

/// The defaults are Relexi's.
struct Recipe {
  Clipping clipping;
  double discount = 0.995;
  double lambda = 0.95;
  bool shaping = false;  ///< See `changes_of`.
  double value_weight = 0.5;
  double lr = 1e-4;
  Index epochs = 5;
  Index batch = 0;  ///< Steps for each update of the weights; 0 for all.
};

/// Means over an iteration's steps and epochs.
struct Losses {
  double policy = 0;
  double value = 0;
  double clipped = 0;  ///< The share of the ratios.
};

class Learner : public nn::Module {
 public:
  Learner(const Mesh& mesh, const Recipe& recipe, Device device, std::uint64_t seed);

  Tensor forward(const Tensor& x) override { return actor_(x); }

  /// One iteration. A request to stop leaves it half done.
  Losses learn(const std::vector<Peers>& episodes, const Random& order, const std::stop_token& stop = {});

  /// The actor as it is now, on the CPU, for another thread to use while this goes on learning.
  std::shared_ptr<Actor> copy_of_actor() const;

  nn::Optimizer& optimizer() { return optimizer_; }
  Index updates() const { return updates_; }
  void set_updates(Index updates);

 private:
  struct Sample {
    const Transition* step;
    std::vector<float> anchors;
    double advantage = 0;
    float target = 0;  ///< For the critic.
  };

  Tensor states_of(std::span<const Sample> samples) const;
  std::vector<Sample> assess(const std::vector<Peers>& episodes);
  /// Adds their share of the gradient of the mean over `batch` steps. The losses are sums.
  void add_gradients(std::span<const Sample> samples, Index batch, Losses& losses);

  Mesh mesh_;
  Recipe recipe_;
  Device device_;
  Index chunk_;  // steps that pass through the networks at once
  Actor& actor_;
  Critic& critic_;
  nn::Adam optimizer_;
  Index updates_ = 0;
};

}  // namespace whorl::rl
