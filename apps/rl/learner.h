// Trains the actor and the critic by PPO on batches of episodes.
#pragma once

#include <whorl/apps/rl/networks.h>
#include <whorl/apps/rl/ppo.h>
#include <whorl/core/random.h>
#include <whorl/nn/optim/adam.h>

#include <stop_token>

namespace whorl::rl {

struct Transition {
  std::vector<float> state;  ///< In the networks' layout: see `Mesh::reordered`.
  std::vector<float> means;
  std::vector<float> actions;
  double reward = 0;
};

using Trajectory = std::vector<Transition>;
/// A group of episodes from the same start state, which serve as each other's baseline.
using Peers = std::vector<Trajectory>;

/// PPO's hyperparameters. The defaults are Relexi's.
struct PpoOptions {
  Clipping clipping;
  double initial_cs = 0.25;
  double discount = 0.995;
  double lambda = 0.95;
  bool shaping = false;  ///< Whether to learn from `shaped_rewards`.
  double value_weight = 0.5;
  double lr = 1e-4;
  Index epochs = 5;
  Index batch = 0;  ///< The steps in a minibatch, or 0 for all of an iteration's steps.
};

/// The losses of one iteration, averaged over its steps and epochs.
struct Losses {
  double policy = 0;
  double value = 0;
  double clipped = 0;  ///< The fraction of the probability ratios that were clipped.
};

class Learner : public nn::Module {
 public:
  Learner(const Mesh& mesh, const PpoOptions& options, Device device, std::uint64_t seed);

  Tensor forward(const Tensor& x) override { return actor_(x); }

  /// Runs one iteration of PPO, shuffling by `order`. A stop request leaves the iteration half done.
  Losses learn(const std::vector<Peers>& episodes, const Random& order, const std::stop_token& stop = {});

  /// Returns a copy of the actor on the CPU, which another thread can use while learning goes on.
  std::shared_ptr<Actor> copy_of_actor() const;

  nn::Optimizer& optimizer() { return optimizer_; }
  Index updates() const { return updates_; }
  void set_updates(Index updates);

 private:
  struct Sample {
    const Transition* step;
    std::vector<float> proximal_means;
    double advantage = 0;
    float target = 0;  ///< The value that the critic should predict.
  };

  Tensor states_of(std::span<const Sample> samples) const;
  std::vector<Sample> estimate_advantages(const std::vector<Peers>& episodes);
  /// Accumulates these samples' share of the gradient of a minibatch of `batch` steps, and adds their sums to `losses`.
  void add_gradients(std::span<const Sample> samples, Index batch, Losses& losses);

  Mesh mesh_;
  PpoOptions options_;
  Device device_;
  Index chunk_;  // steps that pass through the networks at once
  Actor& actor_;
  Critic& critic_;
  nn::Adam optimizer_;
  Index updates_ = 0;
};

}  // namespace whorl::rl
