#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/select/arrangement.h>
#include <whorl/io/select/coordinates.h>
#include <whorl/io/select/dataset.h>
#include <whorl/io/select/digests.h>
#include <whorl/io/select/field_reader.h>
#include <whorl/io/select/listings.h>
#include <whorl/io/storage/virtual_array.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/hash.h>
#include <whorl/io/support/limits.h>
#include <whorl/io/support/output_scope.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

namespace whorl::io {

using detail::Block;
using detail::Field;

struct Dataset::State {
  explicit State(const Selection& selection)
      : selection(selection), reader(selection.mask_invalid, selection.cache_mib << 20) {}

  Selection selection;
  std::vector<std::string> channels;
  std::vector<Block> blocks;
  std::vector<std::string> notes;
  std::unique_ptr<detail::Digests> digests;
  std::optional<Dataset> unordered;
  std::vector<Index> origins;
  Index moved = 0;
  detail::ArrayReader reader;
  std::mutex mutex;
  std::map<const Block*, Coordinates> coordinates;  // read when first asked for
};

Dataset::Dataset(const Selection& selection)
    : Dataset(selection, detail::list_files(detail::files_named_by(selection), selection.raw)) {}

Dataset::Dataset(const Selection& selection, std::vector<detail::Listing> files)
    : state_(std::make_shared<State>(selection)) {
  detail::Arrangement arrangement = detail::Arrangement::of(std::move(files), state_->selection);
  state_->notes = std::move(arrangement.notes);
  set_blocks(std::move(arrangement.blocks));
}

Dataset::Dataset(const Selection& selection, const Dataset& parent, std::vector<Block> blocks)
    : state_(std::make_shared<State>(selection)) {
  state_->notes = parent.notes();
  set_blocks(std::move(blocks));
}

Dataset Dataset::with_fields(std::vector<std::string> fields, std::vector<Block> blocks) const {
  Selection other = selection();
  other.fields = std::move(fields);
  other.vectors.clear();
  other.coordinates.clear();
  return Dataset(other, *this, std::move(blocks)).subset(range_);
}

Dataset Dataset::reordered(std::vector<Block> blocks, std::vector<Index> origins, Index moved) const {
  Dataset result(selection(), *this, std::move(blocks));
  result.state_->unordered = whole();
  result.state_->origins = std::move(origins);
  result.state_->moved = moved;
  return result;
}

const Dataset* Dataset::unordered() const { return state_->unordered ? &*state_->unordered : nullptr; }

Index Dataset::moved_samples() const { return state_->moved; }

Index Dataset::origin_of(Index sample) const {
  return state_->unordered ? state_->origins[range_.first + sample] : range_.first + sample;
}

void Dataset::set_blocks(std::vector<Block> all) {
  const Selection& resolved = state_->selection;
  std::vector<Block>& blocks = state_->blocks = std::move(all);
  for (Block& block : blocks) {
    block.samples.first = range_.count;
    range_.count = block.samples.end();
    require(range_.count <= limits::samples, "The data has more than {} samples, which is the limit. Check {}.",
            limits::samples, "axes"_option);
    for (const Field& field : block.fields) {
      state_->reader.watch(field.array);
      if (field.array.lacks_source) require_sources(field.array, field.selected(), state_->reader);
    }
  }
  for (std::size_t i = 0; i < resolved.fields.size(); ++i) {
    std::ranges::move(blocks.front().fields[i].channel_names(resolved.fields[i]), std::back_inserter(state_->channels));
  }
  if (!resolved.coordinates.empty()) coordinates(0);  // a wrong name is refused now

  state_->digests = std::make_unique<detail::Digests>(blocks);
  state_->reader.set_test_of_contents(
      [known = state_->digests.get()](const auto& touched) { return known->still_hold(touched); });
  OutputScope::add_input([weak = std::weak_ptr(state_)] {
    if (const std::shared_ptr<State> state = weak.lock()) state->reader.require_unchanged();
  });
}

const Selection& Dataset::selection() const { return state_->selection; }

const std::vector<std::string>& Dataset::notes() const { return state_->notes; }

int Dataset::dimensions() const { return static_cast<int>(space_letters().size()); }

std::string Dataset::space_letters() const {
  std::string letters = selection().axes;
  std::erase_if(letters, [](char letter) { return detail::role_of(letter) != detail::Role::space; });
  return letters;
}

const Coordinates& Dataset::coordinates(Index sample) const {
  const Block& block = block_of(sample);
  const std::scoped_lock lock(state_->mutex);
  if (!state_->coordinates.contains(&block))
    state_->coordinates[&block] = detail::read_coordinates(block, selection().coordinates);
  return state_->coordinates[&block];
}

const std::vector<std::string>& Dataset::channels() const { return state_->channels; }

const Block& Dataset::block_of(Index sample) const {
  require(sample >= 0 && sample < size(), "There is no sample {}: the data has {}.", sample, size());
  return *std::ranges::partition_point(
      state_->blocks, [&](const Block& block) { return block.samples.end() <= range_.first + sample; });
}

std::span<const Block> Dataset::blocks() const { return {&block_of(0), &block_of(size() - 1) + 1}; }

const std::string& Dataset::file_of(Index sample) const { return block_of(sample).fields.front().array.file; }

Extent Dataset::extent(Index sample) const { return block_of(sample).extent; }

Extent Dataset::smallest_extent() const {
  Extent smallest = extent(0);
  for (const Block& block : blocks()) {
    for (std::size_t axis = 0; axis < 3; ++axis) smallest[axis] = std::min(smallest[axis], block.extent[axis]);
  }
  return smallest;
}

bool Dataset::has_one_extent() const {
  return std::ranges::all_of(blocks(), [first = extent(0)](const Block& block) { return block.extent == first; });
}

Extent Dataset::common_extent() const {
  const Block& first = block_of(0);
  for (const Block& block : blocks()) {
    if (block.extent == first.extent) continue;
    const Extent smallest = smallest_extent();
    fail<InputError>(
        "Samples differ in size: {} has {}, but {} has {}. Train on pieces of one size with {}, at most {}, or cut "
        "all alike with {}.",
        first.fields.front().array.title(), to_string(first.extent, dimensions()), block.fields.front().array.title(),
        to_string(block.extent, dimensions()), "crop"_option,
        fmt::join(smallest.end() - dimensions(), smallest.end(), ","), "slice"_option);
  }
  return first.extent;
}

Dataset Dataset::subset(Range samples) const {
  require(samples.first >= 0 && samples.count > 0 && samples.count <= size() - samples.first,
          "Cannot take {} samples from number {} on: the data has {}.", samples.count, samples.first, size());
  Dataset part = *this;
  part.range_ = {.first = range_.first + samples.first, .count = samples.count};
  return part;
}

Dataset Dataset::whole() const {
  Dataset all = *this;
  all.range_ = {.count = state_->blocks.back().samples.end()};
  return all;
}

void Dataset::require_unchanged() const { state_->reader.require_unchanged(); }

detail::Digests& Dataset::digests() const { return *state_->digests; }

std::string Dataset::fingerprint() const {
  Checksum sum;
  for (const std::string& field : selection().fields) sum.add(field);
  sum.add(selection().axes).add(selection().slice).add(range_.first - blocks().front().samples.first).add(size());
  for (const Block& block : blocks()) {
    for (const Index length : block.counts) sum.add(length);
  }
  for (const std::uint64_t digest : digests().of(blocks())) sum.add(digest);
  return sum.hex();
}

bool Dataset::has_fingerprint(const std::string& stored) const {
  return stored == fingerprint() || stored == version_1_fingerprint();
}

std::string Dataset::version_1_fingerprint() const {
  Hash hash;
  for (const std::string& field : selection().fields) hash.add(field);
  hash.add(selection().axes);
  hash.add(selection().slice);
  for (const Block& block : blocks()) {
    hash.add(std::min(block.samples.end(), range_.end()) - range_.first);
    for (const Index length : block.extent) hash.add(length);
  }
  constexpr Index probed_values = Index{1} << 22;
  const Index probes = std::clamp<Index>(probed_values / (volume(extent(0)) * std::ssize(channels())), 2, 512);
  std::vector<float> values;
  for (Index probe = 0; probe < std::min(probes, size()); ++probe) {
    const Index sample = size() <= probes ? probe : probe * (size() - 1) / (probes - 1);
    const Box corner = detail::first_piece({.size = extent(sample)}, probed_values / std::ssize(channels()));
    values.resize(volume(corner.size) * channels().size());
    read(sample, corner, {}, values.data(), Order::channels_first);
    hash.add(values);
  }
  return fmt::format("{:016x}", hash.value());
}

void Dataset::read(Index sample, const Box& box, const Normalization& normalization, float* values, Order order) const {
  const Block& block = block_of(sample);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (box.origin[axis] >= 0 && box.size[axis] > 0 && box.size[axis] <= block.extent[axis] - box.origin[axis])
      continue;
    fail<InputError>("A box of {} at ({}) does not lie within sample {}, which is {}.", to_string(box.size),
                     fmt::join(box.origin, ", "), sample, to_string(block.extent));
  }
  const std::size_t normalized = normalization.offset.size();
  require(normalization.scale.size() == normalized && (normalized == 0 || normalized == channels().size()),
          "The normalisation is for {} channels, but the data has {}: {}. Check {}.", normalized, channels().size(),
          fmt::join(channels(), ", "), "fields"_option);
  normalization.require_fits(block.extent);
  read_sample(state_->reader, block, range_.first + sample - block.samples.first, box, normalization, order, values);
  normalization.add_profile(-1, box, values, order);
}

std::vector<double> Dataset::read_as_stored(Index sample, const Box& box) const {
  const Block& block = block_of(sample);
  std::vector<double> values(volume(box.size) * block.channels);
  read_exactly(state_->reader, block, range_.first + sample - block.samples.first, box, values.data(),
               detail::NotFinite::kept);
  return values;
}

void Dataset::scan(Index sample, const std::function<void(std::span<const double>)>& visit) const {
  const Block& block = block_of(sample);
  std::vector<double> values;
  detail::for_each_piece({.size = block.extent}, (Index{1} << 21) / block.channels, [&](const Box& piece) {
    values.resize(volume(piece.size) * block.channels);
    read_exactly(state_->reader, block, range_.first + sample - block.samples.first, piece, values.data());
    visit(values);
  });
}

}  // namespace whorl::io
