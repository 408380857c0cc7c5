#include <whorl/apps/labs/checker/verdict.h>
#include <whorl/apps/labs/loading/lab.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <stdexcept>
#include <thread>

namespace whorl::labs::loading {
namespace {

using Samples = std::vector<Index>;
using namespace std::chrono_literals;

constexpr Plan plan{.samples = 47, .batch = 9, .seed = 7};

void begin_plan(int ranks) {
  begin_case(
      fmt::format("{} samples in batches of {}, on {} rank{}", plan.samples, plan.batch, ranks, ranks > 1 ? "s" : ""));
}

/// Sorted, since it does not matter which rank takes which.
Samples batch_of(const Plan& plan, Index epoch, Index step, int ranks) {
  const Index size = std::min(plan.batch, plan.samples - step * plan.batch);
  Samples all;
  for (int rank = 0; rank < ranks; ++rank) {
    const Samples mine = samples_for(plan, epoch, step, {rank, ranks});
    expect(std::ssize(mine) <= divide_up(size, ranks), "In step {}, rank {} takes {} of {} samples. The others wait.",
           step, rank, mine.size(), size);
    all.insert(all.end(), mine.begin(), mine.end());
  }
  expect(std::ssize(all) == size, "In step {} the ranks take {} samples in all, not {}.", step, all.size(), size);
  std::ranges::sort(all);
  return all;
}

Samples epoch_of(const Plan& plan, Index epoch, int ranks) {
  Samples all;
  for (Index step = 0; step < plan.steps(); ++step) {
    const Samples batch = batch_of(plan, epoch, step, ranks);
    all.insert(all.end(), batch.begin(), batch.end());
  }
  return all;
}

const Check coverage("coverage", [] {
  for (const int ranks : {1, 3, 4, 12}) {
    begin_plan(ranks);
    const Samples all = epoch_of(plan, 0, ranks);
    for (Index sample = 0; sample < plan.samples; ++sample) {
      const auto times = std::ranges::count(all, sample);
      expect(times == 1, "Sample {} is taken {} times in an epoch, not once. Do all ranks cut up the same shuffle?",
             sample, times);
    }
  }
});

const Check shuffle("shuffle", [] {
  begin_plan(1);
  const Samples first = epoch_of(plan, 0, 1);
  expect(epoch_of(plan, 1, 1) != first, "Epochs 0 and 1 have the same batches. Shuffle each anew.");
  expect(epoch_of({plan.samples, plan.batch, plan.seed + 1}, 0, 1) != first, "The seed changes nothing.");
  expect(epoch_of(plan, 0, 1) == first, "Epoch 0 differs when it is asked for again, so a run could not be resumed.");
  begin_plan(4);
  expect(epoch_of(plan, 0, 4) == first, "The batches differ from those on one rank, and so would the trained model.");
});

const Check weights("weights", [] {
  for (const int ranks : {3, 4}) {
    begin_plan(ranks);
    for (Index step = 0; step < plan.steps(); ++step) {
      const auto size = static_cast<double>(batch_of(plan, 0, step, ranks).size());
      for (int rank = 0; rank < ranks; ++rank) {
        const auto mine = static_cast<double>(samples_for(plan, 0, step, {rank, ranks}).size());
        const double weight = loss_weight(plan, step, {rank, ranks});
        expect(is_close(weight, mine / size, 1e-6),
               "In step {}, rank {} has {} of the {} samples, but a weight of {:.4g}. All samples must count alike.",
               step, rank, mine, size, weight);
      }
    }
  }
});

/// Stands for a file and a training step, and checks the order of their calls.
class Pipeline {
 public:
  Pipeline(Index count, Index depth) : count_(count), depth_(depth) {}

  void run(const std::function<void(Index)>& while_loading, const std::function<void(Index)>& while_using) {
    const std::thread::id caller = std::this_thread::get_id();
    const auto load = [&](Index number) {
      expect(std::this_thread::get_id() != caller,
             "Batch {} is loaded on the calling thread, so the step waits for it.", number);
      expect(number < count_, "Batch {} is loaded, but there are only {}.", number, count_);
      expect(number <= used_ + depth_, "Batch {} is loaded while batch {} is still to be finished, with a depth of {}.",
             number, used_.load(), depth_);
      ++begun_;
      begun_.notify_all();
      while_loading(number);
      return Tensor::from_values({}, std::array{static_cast<float>(number)});
    };
    prefetch(count_, depth_, load, [&](const Tensor& batch) {
      expect(batch.defined() && batch.item() == static_cast<float>(used_), "Batch {} is not used in its turn.", used());
      while_using(used_);
      ++used_;
    });
    expect(used_ == count_ && begun_ == count_, "Of {} batches, {} were loaded and {} used.", count_, begun_.load(),
           used());
  }

  void wait_until_loading(Index number) const {
    for (Index begun = begun_; begun <= std::min(number, count_ - 1); begun = begun_) begun_.wait(begun);
  }

  Index used() const { return used_; }

 private:
  Index count_;
  Index depth_;
  std::atomic<Index> begun_ = 0;
  std::atomic<Index> used_ = 0;
};

void nothing(Index /*number*/) {}
void dawdle(Index /*number*/) { std::this_thread::sleep_for(2ms); }

const Check overlap("overlap", [] {
  for (const Index depth : {1, 3}) {
    begin_case(
        fmt::format("a depth of {0}, where each use lasts until the batch {0} further on is being loaded", depth));
    Pipeline pipeline(10, depth);
    pipeline.run(nothing, [&](Index number) { pipeline.wait_until_loading(number + depth); });
  }
});

const Check bounded("bounded", [] {
  begin_case("a slow step");
  Pipeline(20, 2).run(nothing, dawdle);
  begin_case("a slow file");
  Pipeline(20, 2).run(dawdle, nothing);
  begin_case("no batches");
  Pipeline(0, 2).run(nothing, nothing);
  begin_case("2000 quick batches");
  Pipeline(2000, 4).run(nothing, nothing);
});

const Check errors("errors", [] {
  const auto fail_at_5 = [](Index number) {
    if (number == 5) throw std::range_error("batch 5 is bad");
  };
  for (const bool in_load : {true, false}) {
    begin_case(fmt::format("`{}` throws an exception at batch 5 of 20", in_load ? "load" : "use"));
    Pipeline pipeline(20, 2);
    try {
      in_load ? pipeline.run(fail_at_5, dawdle) : pipeline.run(nothing, fail_at_5);
    } catch (const std::range_error&) {
      expect(pipeline.used() == 5, "The error came out after {} batches. The 5 before it were good.", pipeline.used());
    }
  }
});

void compare(const std::string& what, double found, double expected) {
  expect(is_close(found, expected, 1e-6), "{} is {:.6g}, but you give {:.6g}.", what, expected, found);
}

const Check efficiency("efficiency", [] {
  begin_case("8 s on 1 rank, and 2.5 s on 4");
  compare("The strong efficiency", strong_efficiency({1, 8}, {4, 2.5}), 0.8);
  begin_case("6 s on 4 ranks, and 2 s on 16");
  compare("The strong efficiency", strong_efficiency({4, 6}, {16, 2}), 0.75);
  begin_case("3 s on 2 ranks, and 5 s on 64");
  compare("The weak efficiency", weak_efficiency({2, 3}, {64, 5}), 0.6);
});

const Check models("models", [] {
  begin_case("10, 5.5 and 3.25 s on 1, 2 and 4 ranks");
  compare("The serial fraction", serial_fraction({{1, 10}, {2, 5.5}, {4, 3.25}}), 0.1);
  begin_case("10.1, 5.7, 4.2 and 3 s on 2, 4, 8 and 16 ranks");
  compare("The serial fraction", serial_fraction({{2, 10.1}, {4, 5.7}, {8, 4.2}, {16, 3}}), 0.11111111);
  const Network network{.latency = 1e-3, .bytes_per_second = 1e9};
  for (const auto& [ranks, expected] : {std::pair{1, 1.0}, {2, 0.5 / 0.602}, {100, 0.5 / 0.896}}) {
    begin_case(fmt::format("0.5 s of computing and 100 MB of gradients on {} ranks, at 1 ms and 1 GB/s", ranks));
    compare("The projected efficiency", projected_efficiency(0.5, 1e8, ranks, network), expected);
  }
});

}  // namespace
}  // namespace whorl::labs::loading
