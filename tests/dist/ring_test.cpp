// The schedules on more ranks and hosts than a test machine has, with threads as ranks.
#include <whorl/dist/collectives/all_reduce.h>
#include <whorl/tests/support/expectations.h>

#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <thread>

namespace whorl::dist::detail {
namespace {

/// Nothing is buffered, and a message is read only once its receiver waits for it. So a schedule that needs buffers
/// hangs, and one that touches a message on its way gets a wrong sum.
struct Post {
  struct Letter {
    View values;
    bool taken = false;
  };

  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::pair<int, int>, std::deque<std::shared_ptr<Letter>>> boxes;
};

constexpr Transport::Traits small{.segment_bytes = 32, .hop_bytes = 1000, .segments_a_turn = 4};

class ThreadTransport final : public Transport {
 public:
  ThreadTransport(Post& post, int rank) : post_(post), rank_(rank) {}

  Traits traits() const override { return small; }
  View scratch() override { return {.data = scratch_.data()}; }

  void start(int lane, std::span<const Message> sends, std::span<const Message> receives) override {
    const std::scoped_lock lock(post_.mutex);
    for (const auto& [values, to] : sends) {
      if (values.size() == 0) continue;
      post_.boxes[{rank_, to}].push_back(
          leaving_[lane].emplace_back(std::make_shared<Post::Letter>(Post::Letter{values})));
      bytes_sent[to] += values.bytes();
    }
    arriving_[lane].assign(receives.begin(), receives.end());
    post_.changed.notify_all();
  }

  void finish(int lane) override {
    std::unique_lock lock(post_.mutex);
    for (const auto& [values, from] : arriving_[lane]) {
      if (values.size() == 0) continue;
      auto& box = post_.boxes[{from, rank_}];
      post_.changed.wait(lock, [&] { return !box.empty(); });
      matched = matched && box.front()->values.bytes() == values.bytes();
      if (matched) std::memcpy(values.data, box.front()->values.data, values.bytes());
      box.front()->taken = true;
      box.pop_front();
      post_.changed.notify_all();
    }
    for (const auto& letter : leaving_[lane]) post_.changed.wait(lock, [&] { return letter->taken; });
    leaving_[lane].clear();
  }

  void put(const Output& into, const View& from) override {
    with_types(into, from, [&]<class T>(T* to, const auto* terms) {
      for (Index i = 0; i < into.size(); ++i) to[i] = into.accumulate ? T(to[i] + terms[i]) : T(terms[i]);
    });
  }

  void library_sum(const View& /*values*/) override { matched = false; }

  bool matched = true;
  std::map<int, std::size_t> bytes_sent;

 private:
  Post& post_;
  int rank_;
  std::array<float, small.segment_bytes * 2 * lanes / sizeof(float)> scratch_{};
  std::array<std::vector<std::shared_ptr<Post::Letter>>, lanes> leaving_;
  std::array<std::vector<Message>, lanes> arriving_;
};

struct Cluster {
  /// Each rank's term is one bit, so that one that is missing or doubled shows, even in bfloat16.
  Cluster(const std::vector<int>& hosts, Index length, const SumOptions& options)
      : values(hosts.size(), std::vector<float>(length)) {
    std::vector<std::jthread> threads;
    for (int rank = 0; rank < std::ssize(hosts); ++rank) {
      for (Index i = 0; i < length; ++i) values[rank][i] = static_cast<float>(Index{1} << (rank + i % 37));
      threads.emplace_back([&, rank, transport = &transports.emplace_back(post, rank)] {
        all_reduce(*transport, Topology(hosts, rank), options, {.data = values[rank].data(), .shape = {.c = length}});
      });
    }
  }

  Post post;
  std::deque<ThreadTransport> transports;
  std::vector<std::vector<float>> values;
};

TEST(AllReduce, SumsAnyLengthOnAnyHostsByEachAlgorithm) {
  test::check_property(
      [] {
        const int ranks = *rc::gen::resize(100, rc::gen::inRange(1, 9));
        const int host_count = *rc::gen::resize(100, rc::gen::inRange(1, 5));
        const Index length = *rc::gen::resize(100, rc::gen::inRange(0, 200));
        const SumOptions options{*rc::gen::element(Algorithm::ring, Algorithm::hierarchical, Algorithm::server),
                                 *rc::gen::element(false, true)};
        std::vector<int> hosts(ranks);
        for (int rank = 0; rank < ranks; ++rank) hosts[rank] = rank % host_count;

        const Cluster cluster(hosts, length, options);
        for (int rank = 0; rank < ranks; ++rank) {
          RC_ASSERT(cluster.transports[rank].matched);
          for (Index i = 0; i < length; ++i)
            RC_ASSERT(cluster.values[rank][i] == static_cast<float>(((Index{1} << ranks) - 1) << (i % 37)));
        }
      },
      200);
}

TEST(AllReduce, SendsNoMoreThanEachAlgorithmMust) {
  using Sent = std::map<int, std::size_t>;
  const std::vector<int> hosts{0, 0, 2, 2};
  const auto root_sends = [&](const SumOptions& options) {
    return Cluster(hosts, 64, options).transports[0].bytes_sent;
  };
  EXPECT_EQ(root_sends({Algorithm::ring}), (Sent{{1, 384}}));
  EXPECT_EQ(root_sends({Algorithm::ring, true}), (Sent{{1, 192}}));
  EXPECT_EQ(root_sends({Algorithm::hierarchical}), (Sent{{1, 256}, {2, 128}}));
  EXPECT_EQ(root_sends({Algorithm::hierarchical, true}), (Sent{{1, 256}, {2, 64}}));
  EXPECT_EQ(root_sends({Algorithm::automatic, true}), root_sends({Algorithm::hierarchical, true}));
  EXPECT_EQ(root_sends({Algorithm::server}), (Sent{{1, 256}, {2, 256}, {3, 256}}));
}

TEST(AllReduce, LeavesTheRingForLongerMessagesAsTheRanksGrow) {
  const auto choice = [](const std::vector<int>& hosts, std::size_t bytes) {
    return algorithm_for(Algorithm::automatic, Topology(hosts, 0), bytes, small);
  };
  EXPECT_EQ(choice({0, 0}, 1000), Algorithm::library);
  EXPECT_EQ(choice({0, 0}, 4000), Algorithm::ring);
  EXPECT_EQ(choice({0, 0, 0, 0}, 4000), Algorithm::library);
  EXPECT_EQ(choice({0, 0, 2, 2}, 4000), Algorithm::hierarchical);
  EXPECT_EQ(choice({0, 0, 0, 3}, 6000), Algorithm::ring);
}

}  // namespace
}  // namespace whorl::dist::detail
