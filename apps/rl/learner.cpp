#include <whorl/apps/rl/learner.h>
#include <whorl/nn/losses/loss.h>
#include <whorl/nn/modules/weights.h>
#include <whorl/nn/ops/arithmetic.h>

#include <algorithm>

namespace whorl::rl {
namespace {

template <class Item, class Visit>
void for_each_run(std::span<Item> items, Index length, const Visit& visit) {
  for (Index first = 0; first < std::ssize(items); first += length)
    visit(items.subspan(first, std::min(length, std::ssize(items) - first)));
}

}  // namespace

Learner::Learner(const Mesh& mesh, const PpoOptions& options, Device device, std::uint64_t seed)
    : mesh_(mesh),
      options_(options),
      device_(device),
      chunk_(std::max<Index>((Index{1} << (device.is_cuda() ? 23 : 19)) / mesh.state_size(), 1)),
      actor_(add_part("actor", Actor(mesh.points, options.initial_cs))),
      critic_(add_part("critic", Critic(mesh))),
      optimizer_(initialize(device, {.seed = seed}), {.lr = static_cast<float>(options.lr)}) {}

void Learner::set_updates(Index updates) {
  updates_ = updates;
  optimizer_.set_steps_taken(updates);
}

std::shared_ptr<Actor> Learner::copy_of_actor() const {
  auto copy = std::make_shared<Actor>(mesh_.points);
  copy->initialize(Device::cpu());
  nn::import_weights(*copy, nn::export_weights(actor_), "The actor");
  return copy;
}

Tensor Learner::states_of(std::span<const Sample> samples) const {
  const Tensor states = Tensor::empty(mesh_.shape_of(std::ssize(samples)));
  float* next = states.data();
  for (const Sample& sample : samples) next = std::ranges::copy(sample.step->state, next).out;
  return device_.is_cuda() ? states.to(device_) : states;
}

std::vector<Learner::Sample> Learner::estimate_advantages(const std::vector<Peers>& episodes) {
  const NoGradient no_gradient;
  std::vector<Sample> samples;
  std::vector<double> all_advantages;
  for (const Peers& peers : episodes) {
    std::vector<std::vector<double>> advantages;
    for (const Trajectory& trajectory : peers) {
      std::vector<double> rewards;
      for (const Transition& step : trajectory) {
        samples.push_back({.step = &step});
        rewards.push_back(step.reward);
      }
      if (options_.shaping) rewards = shaped_rewards(rewards, options_.discount);
      const std::span own = std::span(samples).last(trajectory.size());
      std::vector<float> values;
      for_each_run(own, chunk_, [&](std::span<Sample> some) {
        const Tensor states = states_of(some);
        std::ranges::copy(critic_(states).values(), std::back_inserter(values));
        const std::vector<float> means = actor_(states).values();
        for (Index i = 0; i < std::ssize(some); ++i)
          std::copy_n(&means[i * mesh_.elements], mesh_.elements, std::back_inserter(some[i].proximal_means));
      });
      advantages.push_back(advantages_of(rewards, values, options_.discount, options_.lambda));
      for (std::size_t i = 0; i < own.size(); ++i) own[i].target = values[i] + static_cast<float>(advantages.back()[i]);
    }
    subtract_peers(advantages);
    for (const std::vector<double>& some : advantages) std::ranges::copy(some, std::back_inserter(all_advantages));
  }
  standardize(all_advantages);
  for (std::size_t i = 0; i < samples.size(); ++i) samples[i].advantage = all_advantages[i];
  return samples;
}

void Learner::add_gradients(std::span<const Sample> samples, Index batch, Losses& losses) {
  Minibatch minibatch;
  std::vector<float> targets;
  for (const Sample& sample : samples) {
    std::ranges::copy(sample.step->actions, std::back_inserter(minibatch.actions));
    std::ranges::copy(sample.step->means, std::back_inserter(minibatch.means));
    std::ranges::copy(sample.proximal_means, std::back_inserter(minibatch.proximal_means));
    minibatch.advantages.push_back(sample.advantage);
    targets.push_back(sample.target);
  }
  const Tensor states = states_of(samples);
  const PolicyLoss policy = clipped_loss(actor_(states), minibatch, options_.clipping);
  const Tensor values = critic_(states);
  const Tensor squares = nn::scale(nn::mse(values, Tensor::from_values(values.shape(), targets, device_)),
                                   static_cast<float>(samples.size()));
  losses.policy += policy.sum.item();
  losses.value += squares.item();
  losses.clipped += policy.clipped;
  const Tensor total = nn::add(policy.sum, nn::scale(squares, static_cast<float>(options_.value_weight)));
  backward(nn::scale(total, 1 / static_cast<float>(batch)));
}

Losses Learner::learn(const std::vector<Peers>& episodes, const Random& order, const std::stop_token& stop) {
  const std::vector<Sample> samples = estimate_advantages(episodes);
  const Index count = std::ssize(samples);
  Losses sums;
  std::vector<Sample> shuffled(count);
  for (Index epoch = 0; epoch < options_.epochs; ++epoch) {
    for (Index i = 0; i < count; ++i) shuffled[i] = samples[order.fork(epoch).shuffled(i, count)];
    for_each_run(std::span(shuffled), options_.batch > 0 ? options_.batch : count, [&](std::span<const Sample> batch) {
      for_each_run(batch, chunk_, [&](std::span<const Sample> some) {
        if (!stop.stop_requested()) add_gradients(some, std::ssize(batch), sums);
      });
      if (stop.stop_requested()) return;
      optimizer_.step();
      ++updates_;
    });
  }
  const auto terms = static_cast<double>(count * options_.epochs);
  return {.policy = sums.policy / terms, .value = sums.value / terms, .clipped = sums.clipped / terms};
}

}  // namespace whorl::rl
