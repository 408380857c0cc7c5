#include <whorl/core/backend/activity.h>
#include <whorl/core/dry_run.h>
#include <whorl/core/graph.h>
#include <whorl/core/noise_scope.h>
#include <whorl/core/profile.h>
#include <whorl/dist/collectives/communicator.h>
#include <whorl/kernels/noise/op.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/train/captured_step.h>
#include <whorl/nn/train/kernel_choices.h>

#include <map>
#include <optional>

namespace whorl::nn {
namespace {

/// Batches that differ in their counts or addresses each need a graph, and masks can make every count differ.
constexpr std::size_t most_graphs = 8;

/// With blocks that are cut up, the built-in models need up to 1.25 times their tensors' memory. Where less is free, a
/// step keeps to whole blocks, which can always be freed.
constexpr double room_for_splitting = 1.4;

/// NCCL needs all ranks to do the same, so the highest need of any rank decides.
enum class Need : std::uint8_t { replay, capture, run_eagerly, dry_run };

std::vector<Tensor*> tensors_of(io::Batch& batch) {
  std::vector<Tensor*> tensors = batch.sample_tensors();
  tensors.push_back(&batch.count);
  return tensors;
}

using Key = std::vector<Index>;

Key shape_key(io::Batch batch) {
  Key key{batch.input.data() == batch.target.data() ? 1 : 0};
  key.insert(key.end(), batch.whole.begin(), batch.whole.end());
  for (const Tensor* tensor : tensors_of(batch)) {
    const auto [n, d, h, w, c] = tensor->shape();
    key.insert(key.end(), {tensor->defined() ? 1 : 0, static_cast<Index>(tensor->dtype()), n, d, h, w, c});
  }
  return key;
}

/// Returns everything about a batch that a captured graph depends on.
Key graph_key(io::Batch batch) {
  Key key = shape_key(batch);
  key.insert(key.end(), {batch.global_samples, batch.global_values});
  for (const Tensor* tensor : tensors_of(batch)) key.push_back(reinterpret_cast<Index>(tensor->data()));
  return key;
}

}  // namespace

/// What a step asks of the device.
struct KernelCalls {  // NOLINT(misc-use-internal-linkage): `State` has members of this type
  static KernelCalls of(Device device, const std::function<void()>& step) {
    KernelCalls calls;
    const auto note = [&](kernels::Table& table, const kernels::Call& call) {
      calls.tables.push_back(&table);
      calls.numbers.push_back(static_cast<double>(call.subject.size()));
      if (call.signature.constants != nullptr)
        std::ranges::copy(call.signature.constants(call.args), std::back_inserter(calls.numbers));
      for (const kernels::Operand& operand : call.signature.operands(call.args)) {
        if (operand.device == device) calls.addresses.push_back(reinterpret_cast<std::uintptr_t>(operand.data));
      }
      calls.draws_noise |= table.name() == kernels::noise::Draw::name;
    };
    const DryRun dry_run;
    const Pool::Blocks temporaries = Pool::of(device).blocks_taken_by([&] { kernels::Table::watch(note, step); });
    std::erase_if(calls.addresses, [&](std::uintptr_t address) {
      return std::ranges::any_of(temporaries, [&](const auto& block) {
        return address - reinterpret_cast<std::uintptr_t>(block.second) < block.first;
      });
    });
    return calls;
  }

  bool operator==(const KernelCalls&) const = default;

  std::vector<const kernels::Table*> tables;
  std::vector<double> numbers;
  std::vector<std::uintptr_t> addresses;  ///< Of the operands that the step does not make itself.
  bool draws_noise = false;
};

class CapturedStep::State {
 public:
  State(Device device, const dist::Group& group, Step step, bool may_capture)
      : device_(device),
        group_(group),
        step_([this, work = std::move(step)](const io::Batch& batch) {
          const NoiseScope noise(seed, next_step, is_recording_ ? step_on_device_.view() : View());
          return work(batch);
        }),
        may_capture_(may_capture && device.is_cuda() &&
                     dist::comm_backend_for(group, device) != dist::CommBackend::staged_mpi),
        step_on_device_(may_capture_ ? Tensor::empty({}, device) : Tensor()) {}

  Tensor run(const io::Batch& given) {
    if (!device_.is_cuda()) return step_(given);
    const io::Batch batch = at_stable_addresses(given);
    Need need = agreed(need_for(batch));
    if (need == Need::dry_run) dry_run(batch);
    if (Profile::active()) return borrowing_step(batch);  // a graph's kernels cannot be timed one by one
    if (need == Need::capture) need = capture(batch);
    if (need != Need::replay) return run_eagerly(batch);
    Entry& entry = entries_.at(graph_key(batch));
    if (entry.calls.draws_noise) fill(step_on_device_, static_cast<float>(next_step % kernels::noise::Draw::steps));
    if (entry.graph) entry.graph->launch();
    ++replays;
    return entry.result;
  }

  void dry_run(const io::Batch& batch) {
    // The largest batch decides the pool's blocks, and smaller ones are cut from those.
    const bool is_largest = device_.is_cuda() && batch.input.size() > largest_input_;
    largest_input_ = std::max(largest_input_, batch.input.size());
    if (is_largest) restart_the_pool(/*splitting=*/false);
    tune_together(group_, device_, [&] { borrowing_step(at_stable_addresses(batch)); });
    if (is_largest) {
      const Pool& pool = Pool::of(device_);
      restart_the_pool(room_for_splitting * static_cast<double>(pool.usage().peak_in_use) <=
                       static_cast<double>(pool.limit()));
    }
    if (device_.is_cuda()) group_.agree([&] { fill_the_pool(at_stable_addresses(batch)); });
    shapes_[shape_key(batch)].had_dry_run = true;
  }

  bool is_checking = true;
  std::uint64_t seed = 0;
  Index next_step = 0;
  Index captures = 0;
  Index replays = 0;

 private:
  struct ShapeEntry {
    std::vector<Tensor> copies;
    bool had_dry_run = false;
  };

  struct Entry {
    Tensor result;
    std::optional<Graph> graph;
    bool can_be_captured;
    KernelCalls calls;
  };

  Need agreed(Need mine) const { return static_cast<Need>(group_.max(static_cast<int>(mine))); }

  Tensor borrowing_step(const io::Batch& batch) const {
    const Pool::BorrowScope borrowing(device_);
    return step_(batch);
  }

  /// Drops what smaller batches and the tuner's trials have left.
  void restart_the_pool(bool splitting) const {
    Pool& pool = Pool::of(device_);
    pool.set_splitting(splitting);
    pool.trim_unclaimed();
    pool.reset_peak();
  }

  io::Batch at_stable_addresses(io::Batch batch) {
    if ((batch.stable && batch.named.empty()) || !may_capture_) return batch;
    std::vector<Tensor>& copies = shapes_[shape_key(batch)].copies;
    const std::vector<Tensor*> tensors = tensors_of(batch);
    copies.resize(tensors.size());
    const bool is_own_target = batch.input.data() == batch.target.data() && batch.input.shape() == batch.target.shape();
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      Tensor& theirs = *tensors[i];
      Tensor& ours = copies[i];
      if (!theirs.defined() || (i == 1 && is_own_target)) continue;
      if (!ours.defined()) ours = theirs.sibling(theirs.shape());
      copy(ours, theirs, device_.stream());
      theirs = ours.with_placement(theirs.placement());
    }
    if (is_own_target) batch.target = batch.input;
    batch.stable = true;
    return batch;
  }

  Need need_for(const io::Batch& batch) {
    if (!shapes_[shape_key(batch)].had_dry_run) return Need::dry_run;
    const auto found = entries_.find(graph_key(batch));
    if (found == entries_.end() || !found->second.can_be_captured) return Need::run_eagerly;
    Entry& entry = found->second;
    if (!entry.graph || !entry.graph->can_launch()) return Need::capture;
    if (!is_checking || Profile::active() || calls_for(batch) == entry.calls) return Need::replay;
    entry.can_be_captured = false;
    entry.graph.reset();
    return Need::run_eagerly;
  }

  KernelCalls calls_for(const io::Batch& batch) const {
    return KernelCalls::of(device_, [&] { borrowing_step(batch); });
  }

  /// The first run of each kind also lets cuDNN and NCCL do what they may not during a capture.
  Tensor run_eagerly(const io::Batch& batch) {
    if (!may_capture_) return borrowing_step(batch);
    const Index waits = whorl::detail::activity().host_waits;
    Tensor result = Graph::borrow_memory(device_, [&] { return step_(batch); });
    if (entries_.contains(graph_key(batch))) return result;
    if (entries_.size() == most_graphs) entries_.clear();
    entries_[graph_key(batch)] = {.result = result.defined() ? result.sibling(result.shape()) : result,
                                  .can_be_captured = whorl::detail::activity().host_waits == waits};
    return result;
  }

  /// Dry-runs until the pool stops growing. Returns false if memory is so short that each step frees some to get more.
  bool fill_the_pool(const io::Batch& batch) const {
    const DryRun dry_run;
    // A new block changes which ones fit best, so the pool may grow for a few rounds.
    constexpr int most_rounds = 8;
    for (int round = 0; round < most_rounds; ++round) {
      const std::size_t allocations = Pool::of(device_).usage().system_allocations;
      borrowing_step(batch);
      if (Pool::of(device_).usage().system_allocations == allocations) return true;
    }
    return false;
  }

  Need capture(const io::Batch& batch) {
    Entry& entry = entries_.at(graph_key(batch));
    entry.graph.reset();
    group_.agree([&] { entry.can_be_captured = fill_the_pool(batch); });
    if (agreed(entry.can_be_captured ? Need::capture : Need::run_eagerly) != Need::capture) return Need::run_eagerly;
    group_.agree([&] {
      entry.calls = calls_for(batch);
      entry.graph.emplace(device_, [&] {
        is_recording_ = true;
        const std::unique_ptr<bool, void (*)(bool*)> restore(&is_recording_, [](bool* flag) { *flag = false; });
        const Tensor result = step_(batch);
        if (result.defined()) copy(entry.result, result, device_.stream());
      });
    });
    ++captures;
    // A step that keeps one of its tensors would have to be captured each time.
    entry.can_be_captured = entry.graph && entry.graph->can_launch();
    return Need::replay;
  }

  Device device_;
  dist::Group group_;
  Step step_;
  bool may_capture_;
  Tensor step_on_device_;
  bool is_recording_ = false;
  Index largest_input_ = 0;
  std::map<Key, ShapeEntry> shapes_;
  std::map<Key, Entry> entries_;
};

CapturedStep::CapturedStep(Device device, const dist::Group& group, Step step, bool may_capture)
    : state_(std::make_unique<State>(device, group, std::move(step), may_capture)) {}

CapturedStep::~CapturedStep() = default;

Tensor CapturedStep::operator()(const io::Batch& batch) {
  Tensor result = state_->run(batch);
  ++state_->next_step;
  return result;
}

void CapturedStep::set_checking(bool checking) { state_->is_checking = checking; }

void CapturedStep::set_noise(std::uint64_t seed, Index step) {
  std::tie(state_->seed, state_->next_step) = std::pair(seed, step);
}

void CapturedStep::dry_run(const io::Batch& batch) { state_->dry_run(batch); }

Index CapturedStep::captures() const { return state_->captures; }

Index CapturedStep::replays() const { return state_->replays; }

}  // namespace whorl::nn
