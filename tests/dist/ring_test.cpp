// The ring's schedule on more ranks than a test machine can start, with threads as ranks.
#include <whorl/dist/ring.h>
#include <whorl/tests/support/expectations.h>

#include <barrier>
#include <thread>

namespace whorl::dist::detail {
namespace {

struct Post {
  explicit Post(int ranks) : meeting(ranks), outbox(ranks), addressee(ranks) {}
  std::barrier<> meeting;
  std::vector<View> outbox;
  std::vector<int> addressee;
};

class ThreadTransport final : public Transport {
 public:
  ThreadTransport(Post& post, Shard shard) : post_(post), shard_(shard) {}

  Shard shard() const override { return shard_; }

  void exchange(const View& send, int to, const View& receive, int from) override {
    post_.outbox[shard_.index] = send;
    post_.addressee[shard_.index] = to;
    post_.meeting.arrive_and_wait();
    const View& letter = post_.outbox[from];
    matched = matched && post_.addressee[from] == shard_.index && letter.size() == receive.size();
    std::copy_n(letter.as<float>(), std::min(letter.size(), receive.size()), receive.as<float>());
    values_sent += send.size();
    post_.meeting.arrive_and_wait();
  }

  void add(const View& into, const View& from) override {
    for (Index i = 0; i < into.size(); ++i) into.as<float>()[i] += from.as<float>()[i];
  }

  void library_sum(const View& /*values*/) override { matched = false; }

  bool matched = true;
  Index values_sent = 0;

 private:
  Post& post_;
  Shard shard_;
};

TEST(Ring, SumsAnyLengthOnAnyRanksAndSendsAboutTwiceTheData) {
  test::check_property([] {
    const int ranks = *rc::gen::resize(100, rc::gen::inRange(1, 12));
    const Index length = *rc::gen::resize(100, rc::gen::inRange(0, 40));
    Post post(ranks);
    std::vector<ThreadTransport> transports;
    transports.reserve(ranks);
    std::vector<std::vector<float>> values(ranks, std::vector<float>(length));
    {
      std::vector<std::jthread> threads;
      for (int rank = 0; rank < ranks; ++rank) {
        // One bit a rank, so that a term that is missing or doubled shows.
        for (Index i = 0; i < length; ++i) values[rank][i] = static_cast<float>((i + 1) << rank);
        threads.emplace_back([&, rank, transport = &transports.emplace_back(post, Shard{rank, ranks})] {
          const View mine{.data = values[rank].data(), .shape = {.c = length}};
          const Shape shape = ring_scratch_shape(mine, ranks);
          std::vector<float> scratch(shape.size());
          all_reduce(*transport, Algorithm::ring, mine, {.data = scratch.data(), .shape = shape});
        });
      }
    }
    for (int rank = 0; rank < ranks; ++rank) {
      RC_ASSERT(transports[rank].matched);
      RC_ASSERT(transports[rank].values_sent <= 2 * (ranks - 1) * divide_up(length, ranks));
      for (Index i = 0; i < length; ++i) RC_ASSERT(values[rank][i] == static_cast<float>(((i + 1) << ranks) - (i + 1)));
    }
  });
}

}  // namespace
}  // namespace whorl::dist::detail
