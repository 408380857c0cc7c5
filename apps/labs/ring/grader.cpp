#include <whorl/apps/labs/checker/values.h>
#include <whorl/apps/labs/checker/verdict.h>
#include <whorl/apps/labs/ring/network.h>
#include <whorl/nn/losses/loss.h>
#include <whorl/nn/ops/activation.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/conv.h>
#include <whorl/nn/optim/sgd.h>

#include <cmath>
#include <deque>

namespace whorl::labs::ring {
namespace {

using Values = std::vector<float>;

void all_reduce(Link& link, std::span<float> values) {
  reduce_scatter(link, values);
  all_gather(link, values);
}

// Rank r starts with (i + 1) 4^r at index i, so a sum's digits in base 4 say whose terms it holds, and how often.
float term(int rank, Index i) { return static_cast<float>((i + 1) << (2 * rank)); }

float total(int ranks, Index i) { return ranks == 0 ? 0 : total(ranks - 1, i) + term(ranks - 1, i); }

std::string terms_in(float value, Index i, int ranks) {
  const float code = value / static_cast<float>(i + 1);
  const bool is_a_sum = code >= 1 && code < term(ranks, 0) && code == std::floor(code);
  if (!is_a_sum) return "no sum of the terms at that index";
  std::string text;
  for (int rank = 0; rank < ranks; ++rank) {
    for (int times = (static_cast<int>(code) >> (2 * rank)) % 4; times > 0; --times)
      text += fmt::format("{}rank {}'s", text.empty() ? "" : " + ", rank);
  }
  return text + " term";
}

struct Outcome {
  int rank;
  int ranks;
  std::span<float> values;

  Index index_of(const float& value) const { return &value - values.data(); }

  void require_sum(const float& value) const {
    const Index i = index_of(value);
    expect(value == total(ranks, i), "On rank {}, values[{}] holds {}. It should hold each rank's term once.", rank, i,
           terms_in(value, i, ranks));
  }
};

void check_all(std::initializer_list<std::pair<int, Index>> cases, void (*work)(Link&, std::span<float>),
               void (*judge)(const Outcome&)) {
  for (const auto& [ranks, count] : cases) {
    begin_case(fmt::format("{} ranks with {} values each", ranks, count));
    std::vector<Values> all(ranks, Values(count));
    run_ranks(ranks, [&](Link& link) {
      Values& mine = all[link.rank()];
      for (Index i = 0; i < std::ssize(mine); ++i) mine[i] = term(link.rank(), i);
      work(link, mine);
    });
    for (int rank = 0; rank < ranks; ++rank) judge({rank, ranks, all[rank]});
  }
}

const Check shifting("shift", [] {
  for (const int ranks : {4, 2, 3, 7}) {
    begin_case(fmt::format("shift on {} ranks", ranks));
    run_ranks(ranks, [ranks](Link& link) {
      const Values mine(3, static_cast<float>(link.rank()));
      Values theirs(3, -1);
      shift(link, mine, theirs);
      const int previous = (link.rank() + ranks - 1) % ranks;
      expect(theirs == Values(3, static_cast<float>(previous)), "Rank {} did not get the values of rank {}.",
             link.rank(), previous);
    });
  }
});

const Check scattering("reduce-scatter", [] {
  check_all({{2, 4}, {3, 6}, {4, 8}}, reduce_scatter, [](const Outcome& outcome) {
    for (const float& value : part(outcome.values, outcome.rank, outcome.ranks)) outcome.require_sum(value);
  });
});

const Check gathering("all-gather", [] {
  check_all({{2, 4}, {3, 6}, {4, 8}}, all_gather, [](const Outcome& outcome) {
    for (int owner = 0; owner < outcome.ranks; ++owner) {
      for (const float& value : part(outcome.values, owner, outcome.ranks)) {
        const Index i = outcome.index_of(value);
        expect(value == term(owner, i), "On rank {}, values[{}] holds {}. It should hold rank {}'s.", outcome.rank, i,
               terms_in(value, i, outcome.ranks), owner);
      }
    }
  });
});

const Check uneven("uneven", [] {
  check_all({{1, 5}, {3, 10}, {5, 3}, {7, 101}, {8, 1}, {4, 0}}, all_reduce, [](const Outcome& outcome) {
    for (const float& value : outcome.values) outcome.require_sum(value);
  });
});

constexpr Index long_message = 1600;

Cost cost_on(int ranks) {
  begin_case(fmt::format("{} ranks with {} values each", ranks, long_message));
  return run_ranks(ranks, [](Link& link) {
    Values values(long_message, 1);
    all_reduce(link, values);
    expect(values == Values(long_message, static_cast<float>(link.ranks())), "The sums are wrong.");
  });
}

Index ideal_traffic(int ranks) { return 2 * (ranks - 1) * long_message / ranks; }

const Check bandwidth("bandwidth", [] {
  const Index sent = cost_on(16).most_values_sent;
  expect(sent <= ideal_traffic(16), "The sums are right, but a rank sends {} values where {} are enough.", sent,
         ideal_traffic(16));
  note(fmt::format("No rank sends more than {} values for its {}.", sent, long_message));
});

const Check concurrency("concurrency", [] {
  const Index duration = cost_on(16).duration;
  expect(duration <= 3 * ideal_traffic(16),
         "The sums are right, but take {} ticks where {} are enough. Most links stand idle while a message creeps "
         "round the ring: let half the ranks send at once.",
         duration, 2 * ideal_traffic(16));
});

struct Replica {
  nn::Sequential model{nn::Conv(2, 5), nn::tanh, nn::Conv(5, 2)};
  nn::Parameters parameters = model.initialize(Device::cpu());
  nn::Sgd sgd{parameters, {.lr = 0.2F}};

  /// Returns its share of the batch's loss.
  float find_gradients(const Tensor& batch, Shard shard) {
    const Range mine = shard.part_of(batch.shape().n);
    const Tensor x = batch.alias(batch.shape().with_samples(mine.count), batch.shape().offset(mine.first, 0, 0, 0));
    const Tensor loss =
        nn::scale(nn::mse(model(x), x), static_cast<float>(mine.count) / static_cast<float>(batch.shape().n));
    backward(loss);
    return loss.item();
  }
};

const Check train("train", [] {
  begin_case("training a convolutional model on 3 ranks, beside 1");
  Replica alone;
  std::deque<Replica> replicas(3);
  const Tensor batch = noise({.n = 7, .h = 8, .w = 8, .c = 2}, 1);
  Values losses;
  for (int step = 1; step <= 30; ++step) {
    float& loss = losses.emplace_back();
    for (int rank = 0; rank < 3; ++rank) loss += replicas[rank].find_gradients(batch, {rank, 3});
    const float expected = alone.find_gradients(batch, {});
    expect(is_close(loss, expected, 1e-4), "At step {} the loss is {:.6g}, but {:.6g} on one rank.", step, loss,
           expected);
    run_ranks(3, [&](Link& link) {
      const Tensor gradients = replicas[link.rank()].parameters.gradients().buffer;
      all_reduce(link, std::span(gradients.data(), gradients.size()));
    });
    alone.sgd.step();
    for (Replica& replica : replicas) replica.sgd.step();
  }
  for (const Replica& replica : replicas) {
    expect(replica.parameters.values().values() == replicas[0].parameters.values().values(),
           "The ranks' weights differ in their last bits. Each sum must be added once, and then copied.");
  }
  note(fmt::format("In 30 steps the loss fell from {:.3g} to {:.3g}, as on one rank.", losses.front(), losses.back()));
});

}  // namespace
}  // namespace whorl::labs::ring
