#include <whorl/core/check.h>
#include <whorl/workflows/bench/sum_timing.h>

namespace whorl::workflows {

double seconds_to_sum(dist::Communicator& communicator, Index bytes, const Timer& timer) {
  // Each place has a term from one rank and another from the next, so even bfloat16 holds every partial sum.
  const Shard shard = communicator.shard();
  std::vector<float> terms(divide_up(bytes, sizeof(float)));
  const auto term = [](Index i) { return static_cast<float>(i % 101); };
  for (Index i = 0; i < std::ssize(terms); ++i) {
    terms[i] = (i % shard.count == shard.index ? term(i) : 0) + ((i + 1) % shard.count == shard.index ? 1.F : 0);
  }
  const Tensor values =
      timer.group.agree_on([&] { return Tensor::from_values({.c = std::ssize(terms)}, terms, timer.device); });
  communicator.sum(values);
  timer.group.agree([&] {
    terms = values.values();
    for (Index i = 0; i < std::ssize(terms); ++i) {
      if (terms[i] != term(i) + 1)
        fail("A sum of {} bytes is wrong: value {} is {}, not {}.", bytes, i, terms[i], term(i) + 1);
    }
  });
  zero(values);  // Repeated sums would otherwise overflow.
  return timer.seconds_of([&] { communicator.sum(values); });
}

}  // namespace whorl::workflows
