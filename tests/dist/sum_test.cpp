// Sums over real ranks, by every backend and algorithm. Failures do not return early, so that no rank is left waiting.
#include <whorl/core/random.h>
#include <whorl/core/tensor.h>
#include <whorl/dist/collectives/communicator.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/ranks.h>

namespace whorl::dist {
namespace {

using test::world;

/// Whole numbers whose sums are exact, and which tell ranks and places apart.
std::vector<float> terms(Index length, int weight) {
  std::vector<float> values(length);
  for (Index i = 0; i < length; ++i) values[i] = static_cast<float>((i % 1009 + 1) * weight);
  return values;
}

std::vector<float> my_terms(Index length) { return terms(length, 1 << world().rank()); }
std::vector<float> sums(Index length) { return terms(length, (1 << world().size()) - 1); }

template <class Body>
void with_each_communicator(const Body& body) {
  for (const Device device : test::rank_devices()) {
    for (const Algorithm algorithm :
         {Algorithm::ring, Algorithm::hierarchical, Algorithm::library, Algorithm::server, Algorithm::automatic}) {
      const auto communicator = Communicator::create(world(), device, {algorithm});
      SCOPED_TRACE(testing::Message() << "route " << static_cast<int>(communicator->backend()) << ", algorithm "
                                      << static_cast<int>(algorithm));
      body(*communicator, device);
    }
  }
}

TEST(Sum, TakesTheBackendThatTheDevicesAllow) {
  std::vector<CommBackend> backends;
  for (const Device device : test::rank_devices()) backends.push_back(Communicator::create(world(), device)->backend());
  std::vector<CommBackend> expected{CommBackend::mpi};
  if (std::ssize(find_gpus().gpus) >= world().size()) expected.push_back(CommBackend::nccl);
  if (!find_gpus().gpus.empty() && world().size() > 1) expected.push_back(CommBackend::staged_mpi);
  if (world().size() == 1) std::ranges::fill(expected, CommBackend::none);
  EXPECT_EQ(backends, expected);
}

TEST(Sum, IsExactAtAnyLength) {
  std::vector<Index> lengths{0, 1, 2, 3, 4, 5, 17, 400003};
  for (int i = 0; i < 6; ++i) lengths.push_back(Random(2026).below(i, 9000));
  with_each_communicator([&](Communicator& communicator, Device device) {
    for (const Index length : lengths) {
      const Tensor values = Tensor::from_values({.c = length}, my_terms(length), device);
      communicator.sum(values);
      EXPECT_TRUE(values.values() == sums(length)) << "length " << length;
    }
  });
}

TEST(Sum, KeepsDoublePrecision) {
  with_each_communicator([](Communicator& communicator, Device device) {
    const Tensor mine = Tensor::empty({.c = 5}, Device::cpu(), DType::float64);
    std::fill_n(mine.data<double>(), 5, 0x1p40 + world().rank());
    const Tensor values = mine.to(device);
    communicator.sum(values);
    const int ranks = world().size();
    EXPECT_EQ(values.to(Device::cpu()).data<double>()[4], ranks * 0x1p40 + ranks * (ranks - 1) / 2.0);
  });
}

TEST(Sum, FollowsEarlierWorkAndPrecedesLaterWorkWithSeveralInFlight) {
  with_each_communicator([](Communicator& communicator, Device device) {
    std::vector<Tensor> inputs;
    for (const Index length : {5000, 3, 20001})
      inputs.push_back(Tensor::from_values({.c = length}, my_terms(length), device));
    std::vector<Tensor> doubled;
    for (const Tensor& input : inputs) communicator.start_sum(doubled.emplace_back(nn::scale(input, 2)));
    communicator.finish();
    for (const Tensor& values : doubled) EXPECT_TRUE(nn::scale(values, 0.5F).values() == sums(values.size()));
  });
}

TEST(Sum, GivesEveryRankTheSameBitsAlsoWhenSendingBfloat16) {
  constexpr Index length = 1001;
  std::vector<float> noise(length);
  std::vector<float> exact(length);
  for (Index i = 0; i < length; ++i) {
    noise[i] = static_cast<float>(Random(world().rank()).uniform(i));
    for (int rank = 0; rank < world().size(); ++rank) exact[i] += static_cast<float>(Random(rank).uniform(i));
  }
  for (const Device device : test::rank_devices()) {
    for (const bool narrow : {false, true}) {
      const Tensor values = Tensor::from_values({.c = length}, noise, device);
      Communicator::create(world(), device, {Algorithm::ring, narrow})->sum(values);
      const std::vector<float> all = world().all_gather(values.values());
      EXPECT_TRUE(std::equal(all.begin() + length, all.end(), all.begin()));
      EXPECT_THAT(values.values(), testing::Pointwise(testing::FloatNear(narrow ? 0.02F : 1e-6F), exact));
    }
  }
}

TEST(Sum, RefusesBfloat16Values) {
  const auto communicator = Communicator::create(world(), Device::cpu());
  const Tensor values = Tensor::zeros({.c = 32}, Device::cpu(), DType::bfloat16);
  EXPECT_THAT(test::error_of([&] { communicator->sum(values); }), testing::HasSubstr("cannot be summed"));
  EXPECT_THAT(test::error_of([&] { communicator->reduce_scatter(values); }), testing::HasSubstr("cannot be summed"));
}

}  // namespace
}  // namespace whorl::dist
