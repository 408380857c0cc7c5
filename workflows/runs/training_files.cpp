#include <whorl/core/check.h>
#include <whorl/io/select/digests.h>
#include <whorl/io/select/listings.h>
#include <whorl/io/select/same_state.h>
#include <whorl/io/select/times.h>
#include <whorl/workflows/runs/conditioned_run.h>
#include <whorl/workflows/runs/training_files.h>

#include <cmath>
#include <map>
#include <set>

namespace whorl::workflows {
namespace {

/// Returns what all names and links of a file share.
std::pair<dev_t, ino_t> identity_of_file(const std::string& file) {
  struct stat status{};
  stat(file.c_str(), &status);
  return {status.st_dev, status.st_ino};
}

/// Finds the validation samples that are states which training has too, by their times and values.
class SharedStates {
 public:
  SharedStates(const io::Dataset& validation, const io::Dataset& training) {
    for (const io::Dataset* data : {&training, &validation})
      std::ranges::copy(data->blocks(), std::back_inserter(blocks_));
    if (!io::detail::to_common_units(blocks_)) return;
    const std::span all(blocks_);
    trained_ = states_in(all.first(training.blocks().size()), training.range());
    held_out_ = states_in(all.last(validation.blocks().size()), validation.range());
    const io::detail::TimeList& times = blocks_.front().times;
    tolerance_ =
        1e-3 * std::abs(io::detail::UsualStep(times.values).step) + times.rounding + blocks_.back().times.rounding;
    for (const State& state : trained_) trained_by_time_.emplace(state.time, &state);
    for (const State& state : held_out_) held_out_by_time_.emplace(state.time, &state);
  }

  bool is_trained(Index sample) {
    return !held_out_.empty() && find(held_out_[sample], trained_by_time_, 256) != nullptr;
  }

  /// Returns a sample among `kept` at which a series of the training data ends, if there is one.
  std::optional<Index> end_of_training_within(Range kept) {
    constexpr int most_tried = 16;
    int tried = 0;
    for (std::size_t i = 1; i < trained_.size() && tried < most_tried; ++i) {
      const bool is_end = i + 1 == trained_.size() || trained_[i + 1].time < trained_[i].time;
      if (!is_end || trained_[i].time == trained_.front().time) continue;
      ++tried;
      const State* same = find(trained_[i], held_out_by_time_, 64);
      if (same != nullptr && same - held_out_.data() >= kept.first && same - held_out_.data() < kept.end())
        return same - held_out_.data();
    }
    return std::nullopt;
  }

 private:
  struct State {
    double time;
    const io::detail::Block* block;
    Index sample;  ///< Within the block.
  };
  using ByTime = std::multimap<double, const State*>;

  /// Returns none unless all have times.
  static std::vector<State> states_in(std::span<const io::detail::Block> blocks, Range samples) {
    std::vector<State> states;
    for (const io::detail::Block& block : blocks) {
      if (block.times.values.empty()) return {};
      const Index inner = block.inner_samples();
      for (Index i = std::max<Index>(samples.first - block.samples.first, 0);
           i < std::min(block.samples.count, samples.end() - block.samples.first); ++i)
        states.push_back({.time = block.times.values[i / inner % block.time_steps()], .block = &block, .sample = i});
    }
    return states;
  }

  const State* find(const State& state, const ByTime& others, int most_compared) {
    const auto end = others.upper_bound(state.time + tolerance_);
    for (auto other = others.lower_bound(state.time - tolerance_); other != end && most_compared-- > 0; ++other) {
      if (io::detail::are_same_state(reader_, *state.block, state.sample, *other->second->block, other->second->sample))
        return other->second;
    }
    return nullptr;
  }

  std::vector<io::detail::Block> blocks_;
  std::vector<State> trained_;
  std::vector<State> held_out_;
  ByTime trained_by_time_;
  ByTime held_out_by_time_;
  double tolerance_ = 0;
  io::detail::ArrayReader reader_{/*masks=*/true, /*cache_bytes=*/Index{64} << 20};
};

}  // namespace

Words remove_validation_files(Listings& files, const TrainOptions& options, const dist::Group& group) {
  if (options.samples.val_data.empty() || options.data.joining != io::Joining::series) return {};
  io::Selection validation = options.data;
  validation.paths = options.samples.val_data;
  return group.agree_on([&] {
    std::set<std::pair<dev_t, ino_t>> held_out;
    for (const std::string& file : io::detail::files_named_by(validation)) held_out.insert(identity_of_file(file));
    const auto is_held_out = [&](const std::string& file) { return held_out.contains(identity_of_file(file)); };
    Words removed;
    for (const io::detail::Listing& file : files) {
      if (is_held_out(file.file)) removed.push_back(file.file);
    }
    require(removed.size() < files.size(),
            "All of {} is also {}, so nothing is left to train on. To hold out a part of a file, give {}.",
            "data"_option, "val-data"_option, "validation"_option);
    std::erase_if(files, [&](const io::detail::Listing& file) { return is_held_out(file.file); });
    for (const io::detail::Listing& file : files) {
      for (const io::detail::Array& array : file.arrays) {
        const auto source = std::ranges::find_if(array.sources, is_held_out);
        // A mesh or coordinates may serve both.
        if (source == array.sources.end() || array.ancillary || array.is_list() ||
            array.storage == io::detail::Storage::flexi)
          continue;
        fail<InputError>("{} takes its values from {}, which is {}. Narrow {}.", array.title(), *source,
                         "val-data"_option, "data"_option);
      }
    }
    return removed;
  });
}

io::Dataset open_training_data(const TrainOptions& options, const dist::Group& group) {
  Listings files = list_together(options.data, group);
  remove_validation_files(files, options, group);
  return group.agree_on(
      [&] { return ordered_for_validation(options, open_without_inputs(options, std::move(files))); });
}

io::Dataset without_trained_ends(const io::Dataset& validation, const io::Dataset& training) {
  if (training.selection().joining != io::Joining::series) return validation;
  SharedStates shared(validation, training);
  Range kept{.count = validation.size()};
  for (; kept.count > 0 && shared.is_trained(kept.first); --kept.count) ++kept.first;
  while (kept.count > 0 && shared.is_trained(kept.end() - 1)) --kept.count;
  const std::optional<Index> inside = kept.count > 0 ? shared.end_of_training_within(kept) : 0;
  require(!inside, "{} of {} are in the training data too. Give other {}.",
          kept.count > 0 ? "Some samples" : "The samples", validation.file_of(inside.value_or(0)), "val-data"_option);
  return validation.subset(kept);
}

void require_no_copies(const io::Dataset& validation, const io::Dataset& training) {
  if (training.selection().joining != io::Joining::series) return;
  const auto for_each_block = [](const io::Dataset& data, const auto& visit) {
    for (const io::detail::Block& block : data.blocks()) visit(data.digests().of({&block, 1}), block.array());
  };
  std::map<std::vector<std::uint64_t>, const io::detail::Array*> trained;
  for_each_block(training,
                 [&](const auto& digests, const io::detail::Array& array) { trained.emplace(digests, &array); });
  // Trajectories may share a snapshot, such as their first, so only a file that is a copy throughout counts, and
  // of single snapshots only a majority.
  std::map<std::string, const io::detail::Array*> originals;
  for_each_block(validation, [&](const auto& digests, const io::detail::Array& array) {
    const auto found = trained.find(digests);
    const auto entry = originals.try_emplace(array.file, found != trained.end() ? found->second : nullptr).first;
    if (found == trained.end()) entry->second = nullptr;
  });
  const auto copies = std::ranges::count_if(originals, [](const auto& entry) { return entry.second != nullptr; });
  if (validation.blocks().front().is_snapshot() && 2 * copies < std::ssize(originals)) return;
  for (const auto& [file, original] : originals) {
    if (original == nullptr) continue;
    fail<InputError>("{} holds the same values as {}, which is trained on. Leave one out of {} or {}.", file,
                     original->file, "val-data"_option, "data"_option);
  }
}

}  // namespace whorl::workflows
