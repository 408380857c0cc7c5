// The all-reduce algorithms on more ranks and hosts than a test machine has, with threads as ranks.
#include <whorl/dist/collectives/all_reduce.h>
#include <whorl/tests/support/expectations.h>

#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <thread>

namespace whorl::dist::detail {
namespace {

/// Nothing is buffered, and a message is read only once its receiver waits for it. So an algorithm that needs buffering
/// hangs, and an algorithm that touches a message in flight gets a wrong sum.
struct Network {
  struct Packet {
    View values;
    bool taken = false;
  };

  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::pair<int, int>, std::deque<std::shared_ptr<Packet>>> queues;
};

constexpr Transport::Traits small{.segment_bytes = 32, .latency_bytes = 1000, .segments_per_chunk = 4};

class ThreadTransport final : public Transport {
 public:
  ThreadTransport(Network& network, int rank) : network_(network), rank_(rank) {}

  Traits traits() const override { return small; }
  View scratch() override { return {.data = scratch_.data()}; }

  void start(int slot, std::span<const Message> sends, std::span<const Message> receives) override {
    const std::scoped_lock lock(network_.mutex);
    for (const auto& [values, to] : sends) {
      if (values.size() == 0) continue;
      network_.queues[{rank_, to}].push_back(
          outgoing_[slot].emplace_back(std::make_shared<Network::Packet>(Network::Packet{values})));
      bytes_sent[to] += values.bytes();
    }
    incoming_[slot].assign(receives.begin(), receives.end());
    network_.changed.notify_all();
  }

  void finish(int slot) override {
    std::unique_lock lock(network_.mutex);
    for (const auto& [values, from] : incoming_[slot]) {
      if (values.size() == 0) continue;
      auto& queue = network_.queues[{from, rank_}];
      network_.changed.wait(lock, [&] { return !queue.empty(); });
      matched = matched && queue.front()->values.bytes() == values.bytes();
      if (matched) std::memcpy(values.data, queue.front()->values.data, values.bytes());
      queue.front()->taken = true;
      queue.pop_front();
      network_.changed.notify_all();
    }
    for (const auto& packet : outgoing_[slot]) network_.changed.wait(lock, [&] { return packet->taken; });
    outgoing_[slot].clear();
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
  Network& network_;
  int rank_;
  std::array<float, small.segment_bytes * 2 * slots / sizeof(float)> scratch_{};
  std::array<std::vector<std::shared_ptr<Network::Packet>>, slots> outgoing_;
  std::array<std::vector<Message>, slots> incoming_;
};

struct Cluster {
  /// Each rank's term is one bit, so a missing or doubled term shows even in bfloat16.
  Cluster(const std::vector<int>& hosts, Index length, const SumOptions& options)
      : values(hosts.size(), std::vector<float>(length)) {
    std::vector<std::jthread> threads;
    for (int rank = 0; rank < std::ssize(hosts); ++rank) {
      for (Index i = 0; i < length; ++i) values[rank][i] = static_cast<float>(Index{1} << (rank + i % 37));
      threads.emplace_back([&, rank, transport = &transports.emplace_back(network, rank)] {
        all_reduce(*transport, Topology(hosts, rank), options, {.data = values[rank].data(), .shape = {.c = length}});
      });
    }
  }

  Network network;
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
