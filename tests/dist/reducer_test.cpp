#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/ranks.h>
#include <whorl/whorl.h>

namespace whorl::dist {
namespace {

using test::world;
using testing::Each;
using testing::ElementsAre;

constexpr Index width = 16;

/// Three tensors, each added to the input in turn. `events` records the backward pass's progress through them.
struct Chain {
  explicit Chain(Device device) : flat{.buffer = Tensor::zeros({.w = 3 * width}, device)} {
    for (Index i = 0; i < 3; ++i) {
      weights.push_back(track(Tensor::zeros({.c = width}, device), flat.buffer.alias({.c = width}, i * width)));
      flat.entries.push_back({.gradient = Gradient(weights.back()), .offset = i * width});
    }
  }

  /// Gives each of the first `layers` tensors the gradient rank + 1.
  void run_backward(int layers = 3) {
    Tensor x = Tensor::zeros({.c = width}, flat.buffer.device());
    for (int layer = 0; layer < layers; ++layer) {
      const Tensor sum = nn::add_bias(x, weights[layer]);
      x = record(sum.detached(), {sum}, [this, layer, dsum = Gradient(sum)](const Tensor& dy) {
        events.push_back("layer " + std::to_string(layer));
        EXPECT_TRUE(dsum.adopt(nn::scale(dy, 1)));
      });
    }
    backward(nn::scale(nn::sum(x), static_cast<float>(world().rank() + 1)));
  }

  FlatGradients flat;
  std::vector<Tensor> weights;
  std::vector<std::string> events;
};

float sum_of_ranks() { return static_cast<float>(world().size() * (world().size() + 1)) / 2; }

TEST(Reducer, SendsEachBucketWhileBackwardStillRuns) {
  for (const Device device : test::rank_devices()) {
    Chain chain(device);
    Reducer reducer(chain.flat, world(), {.sum = {Algorithm::ring}, .before_sum = [&](const Tensor&) {
                                            chain.events.emplace_back("sent");
                                          }});
    chain.run_backward();
    reducer.finish();
    EXPECT_THAT(chain.events, ElementsAre("layer 2", "sent", "layer 1", "sent", "layer 0", "sent"));
    EXPECT_THAT(chain.flat.buffer.values(), Each(sum_of_ranks()));
  }
}

TEST(Reducer, SumsOnceOverPassesThatItHeld) {
  for (const Device device : test::rank_devices()) {
    Chain chain(device);
    Reducer reducer(chain.flat, world());
    reducer.hold(true);
    chain.run_backward();
    reducer.hold(false);
    chain.run_backward();
    reducer.finish();
    EXPECT_THAT(chain.flat.buffer.values(), Each(2 * sum_of_ranks()));
  }
}

TEST(Reducer, SendsZerosForATensorThatARankDidNotUse) {
  for (const Device device : test::rank_devices()) {
    Chain chain(device);
    nn::fill(chain.flat.buffer, 99);
    Reducer reducer(chain.flat, world());
    chain.run_backward(world().is_root() ? 3 : 2);
    reducer.finish();
    EXPECT_EQ(chain.flat.buffer.values().front(), sum_of_ranks());
    EXPECT_EQ(chain.flat.buffer.values().back(), 1);
  }
}

}  // namespace
}  // namespace whorl::dist
