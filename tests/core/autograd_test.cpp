#include <whorl/core/autograd.h>
#include <whorl/core/memory/pool.h>
#include <whorl/tests/support/expectations.h>

namespace whorl {
namespace {

Tensor scalar(float value) { return Tensor::from_values({}, std::array{value}); }

void contribute(const Gradient& gradient, float value) {
  if (!gradient) return;
  const Output output = gradient.output();
  *output.as() = output.accumulate ? *output.as() + value : value;
}

Tensor times(const Tensor& a, const Tensor& b) {
  return record(scalar(a.item() * b.item()), {a, b}, [a, b](const Tensor& dy) {
    contribute(Gradient(a), dy.item() * b.item());
    contribute(Gradient(b), dy.item() * a.item());
  });
}

Tensor plus(const Tensor& a, const Tensor& b) {
  return record(scalar(a.item() + b.item()), {a, b}, [a, b](const Tensor& dy) {
    for (const Gradient& gradient : {Gradient(a), Gradient(b)}) {
      if (!gradient.adopt(dy)) contribute(gradient, dy.item());
    }
  });
}

TEST(Autograd, SumsOverEveryUse) {
  const Tensor x = track(scalar(3));
  backward(times(times(x, x), x), scalar(1));
  EXPECT_EQ(Gradient(x).value().item(), 27);
}

TEST(Autograd, AGradientAdoptedTwiceIsNotChangedForBoth) {
  const Tensor a = track(scalar(3));
  const Tensor b = track(scalar(5));
  const Tensor square = times(a, a);
  backward(plus(plus(a, b), square), scalar(1));
  EXPECT_EQ(Gradient(a).value().item(), 7);
  EXPECT_EQ(Gradient(b).value().item(), 1);
}

TEST(Autograd, FixedStorageAccumulatesUntilReset) {
  const Tensor storage = scalar(99);
  const Tensor x = track(scalar(3), storage);
  for (int pass = 0; pass < 2; ++pass) backward(times(x, scalar(2)), scalar(1));
  EXPECT_EQ(storage.item(), 4);
  Gradient(x).reset();
  backward(times(x, scalar(2)), scalar(1));
  EXPECT_EQ(storage.item(), 2);
}

TEST(Autograd, AHookRunsOnceAfterTheLastUse) {
  const Tensor x = track(scalar(3));
  std::vector<float> seen;
  Gradient(x).on_final([&] { seen.push_back(Gradient(x).value().item()); });
  backward(times(times(x, x), x), scalar(1));
  EXPECT_THAT(seen, testing::ElementsAre(27));
}

TEST(Autograd, ADroppedResultLeavesNothingBehind) {
  const Tensor x = track(scalar(3));
  const std::size_t before = Pool::of({}).usage().in_use;
  times(times(x, x), x);
  EXPECT_EQ(Pool::of({}).usage().in_use, before);
}

TEST(Autograd, NothingIsRecordedWithoutNeed) {
  EXPECT_FALSE(times(scalar(1), scalar(2)).requires_gradient());
  const NoGradient no_gradient;
  EXPECT_FALSE(times(track(scalar(1)), scalar(2)).requires_gradient());
}

TEST(Autograd, AGradientOfAnotherTypeIsRefused) {
  const Tensor y = times(track(scalar(1)), scalar(2));
  EXPECT_THAT(test::error_of([&] { backward(y, Tensor::zeros({}, Device::cpu(), DType::float64)); }),
              testing::HasSubstr("expected a float32 gradient"));
}

TEST(Autograd, ASecondPassIsRefused) {
  const Tensor y = times(track(scalar(1)), scalar(2));
  backward(y, scalar(1));
  EXPECT_THAT(test::error_of([&] { backward(y, scalar(1)); }), testing::HasSubstr("already"));
}

}  // namespace
}  // namespace whorl
