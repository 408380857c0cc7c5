#include <whorl/core/check.h>
#include <whorl/io/select/digests.h>
#include <whorl/io/select/field_reader.h>
#include <whorl/io/select/listings.h>
#include <whorl/io/select/times.h>
#include <whorl/workflows/runs/training_files.h>

#include <cstring>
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

bool are_same_samples(const io::Dataset& a, Index in_a, const io::Dataset& b, Index in_b) {
  if (a.extent(in_a) != b.extent(in_b)) return false;
  io::Box box = io::detail::first_piece({.size = a.extent(in_a)}, 1 << 16);
  for (int axis = 0; axis < 3; ++axis) box.origin[axis] = (a.extent(in_a)[axis] - box.size[axis]) / 2;
  const std::vector<double> ours = a.read_as_stored(in_a, box);
  const std::vector<double> theirs = b.read_as_stored(in_b, box);
  return std::memcmp(ours.data(), theirs.data(), ours.size() * sizeof(double)) == 0;
}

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
  return group.agree_on([&] { return io::Dataset(options.data, std::move(files)); });
}

io::Dataset without_trained_ends(const io::Dataset& validation, const io::Dataset& training) {
  const std::vector<double> times = io::times_of(validation);
  if (times.empty() || training.selection().joining != io::Joining::series) return validation;
  std::multimap<double, Index> trained;
  for (const double time : io::times_of(training)) trained.emplace(time, std::ssize(trained));
  const auto is_trained = [&](Index sample) {
    constexpr int most_compared = 256;
    auto [other, end] = trained.equal_range(times[sample]);
    for (int tries = 0; other != end && tries < most_compared; ++other, ++tries) {
      if (are_same_samples(validation, sample, training, other->second)) return true;
    }
    return false;
  };
  Range kept{.count = validation.size()};
  for (; kept.count > 0 && is_trained(kept.first); --kept.count) ++kept.first;
  while (kept.count > 0 && is_trained(kept.end() - 1)) --kept.count;
  require(kept.count > 0, "The samples of {} are in the training data too. Give other {}.", validation.file_of(0),
          "val-data"_option);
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
