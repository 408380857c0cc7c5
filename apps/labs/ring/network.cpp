#include <whorl/apps/labs/checker/verdict.h>
#include <whorl/apps/labs/ring/network.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace whorl::labs::ring {
namespace {

enum class State : std::uint8_t { running, sending, receiving, finished };

struct Rank {
  State state = State::running;
  std::span<const float> outgoing;
  std::span<float> incoming;
  std::string line;
  Index sent = 0;
  Index clock = 0;
};

class Network {
 public:
  explicit Network(int ranks) : ranks_(ranks) {}

  int size() const { return static_cast<int>(ranks_.size()); }
  int after(int rank) const { return (rank + 1) % size(); }
  int before(int rank) const { return (rank + size() - 1) % size(); }

  /// Returns when the message has travelled, or at once for a rank that has finished.
  void enter(int rank, State state, std::span<const float> outgoing = {}, std::span<float> incoming = {}) {
    std::unique_lock lock(mutex_);
    Rank& me = ranks_[rank];
    me = {state, outgoing, incoming, current_line(), me.sent, me.clock};
    deliver(rank);
    deliver(before(rank));
    check_for_deadlock();
    moved_.wait(lock, [&] { return me.state == State::running || me.state == State::finished; });
  }

  Cost cost() const {
    return {.most_values_sent = std::ranges::max(ranks_, {}, &Rank::sent).sent,
            .duration = std::ranges::max(ranks_, {}, &Rank::clock).clock};
  }

 private:
  void deliver(int from) {
    Rank& sender = ranks_[from];
    Rank& receiver = ranks_[after(from)];
    if (sender.state != State::sending || receiver.state != State::receiving) return;
    const Index count = std::ssize(sender.outgoing);
    expect(count == std::ssize(receiver.incoming),
           "Rank {} sends {} values at {}, but rank {} expects {} at {}. Do both mean the same part?", from, count,
           sender.line, after(from), receiver.incoming.size(), receiver.line);
    std::ranges::copy(sender.outgoing, receiver.incoming.begin());
    sender.sent += count;
    sender.clock = receiver.clock = std::max(sender.clock, receiver.clock) + count;
    sender.state = receiver.state = State::running;
    moved_.notify_all();
  }

  void check_for_deadlock() const {
    const auto count = [&](State state) { return std::ranges::count(ranks_, state, &Rank::state); };
    if (count(State::running) > 0 || count(State::finished) == size()) return;
    std::string text = "Deadlock: no rank can go on.";
    for (int rank = 0; rank < size(); ++rank) {
      const Rank& it = ranks_[rank];
      text += fmt::format("\nRank {} ", rank);
      if (it.state == State::finished) text += "has returned.";
      if (it.state == State::sending) text += fmt::format("waits to send to rank {}, at {}.", after(rank), it.line);
      if (it.state == State::receiving)
        text += fmt::format("waits to receive from rank {}, at {}.", before(rank), it.line);
    }
    reject(text);
  }

  std::mutex mutex_;
  std::condition_variable moved_;
  std::vector<Rank> ranks_;
};

class End final : public Link {
 public:
  End(Network& network, int rank) : network_(network), rank_(rank) {}

  int rank() const override { return rank_; }
  int ranks() const override { return network_.size(); }

  void send(int to, std::span<const float> values) override {
    require_neighbour("sends to", to, network_.after(rank_));
    network_.enter(rank_, State::sending, values);
  }

  void receive(int from, std::span<float> values) override {
    require_neighbour("receives from", from, network_.before(rank_));
    network_.enter(rank_, State::receiving, {}, values);
  }

 private:
  void require_neighbour(std::string_view does, int other, int neighbour) const {
    if (other == neighbour) return;
    reject(fmt::format("Rank {0} {1} rank {2} at {3}. In this ring it only {1} rank {4}.", rank_, does, other,
                       current_line(), neighbour));
  }

  Network& network_;
  int rank_;
};

}  // namespace

Cost run_ranks(int ranks, const std::function<void(Link&)>& work) {
  Network network(ranks);
  std::vector<std::jthread> threads;
  threads.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      End end(network, rank);
      work(end);
      network.enter(rank, State::finished);
    });
  }
  threads.clear();
  return network.cost();
}

}  // namespace whorl::labs::ring
