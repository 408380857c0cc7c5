#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/dataset.h>
#include <whorl/io/field_reader.h>
#include <whorl/io/fields.h>
#include <whorl/io/hash.h>
#include <whorl/io/paths.h>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace whorl::io {

using detail::Axis;
using detail::Field;
using detail::Role;

/// Consecutive samples that come from the same data sets.
struct Dataset::Block {
  std::vector<Field> fields;
  Range samples;
  Extent extent;
};

struct Dataset::State {
  Selection selection;
  std::vector<std::string> channels;
  std::vector<Block> blocks;
  detail::ArrayReader reader;
};

namespace {

std::vector<std::string> channel_names(const std::string& field, const std::vector<Axis>& axes) {
  std::vector<std::string> names{field};
  for (const Axis& axis : axes) {
    if (axis.role != Role::channel) continue;
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (Index i = 0; i < axis.count; ++i) longer.push_back(fmt::format("{}[{}]", name, axis.first + i * axis.step));
    }
    names = std::move(longer);
  }
  return names;
}

/// Fields that hold the same samples may differ only in how many components they have.
void require_same_grid(const Field& a, const Field& b) {
  const auto agree = [](const Axis& x, const Axis& y) { return x.role == Role::channel || x.count == y.count; };
  require(std::ranges::equal(a.axes, b.axes, agree),
          "{} has the shape {}, but {} has {}. Choose --fields of one shape, or cut them to one with --slice.",
          a.array.title(), detail::format_shape(a.array.shape), b.array.title(), detail::format_shape(b.array.shape));
}

void require_same_components(const Field& a, const Field& b) {
  const Index in_a = count_of(a.axes, Role::channel);
  const Index in_b = count_of(b.axes, Role::channel);
  require(in_a == in_b, "{} has {} components, but {} has {}. Check --axes, or choose components with --slice.",
          a.array.title(), in_a, b.array.title(), in_b);
}

std::vector<Field> select_fields(const detail::FieldSet& arrays, const Selection& selection) {
  std::vector<Field> fields;
  Index channel = 0;
  for (const detail::Array& array : arrays) {
    fields.push_back(
        {.array = array, .axes = select_axes(array, selection.axes, selection.slice), .first_channel = channel});
    require_same_grid(fields.front(), fields.back());
    channel += count_of(fields.back().axes, Role::channel);
  }
  return fields;
}

std::string common_axes(const std::vector<detail::FieldSet>& sets) {
  const detail::Array& first = sets.front().front();
  for (const detail::FieldSet& arrays : sets) {
    for (const detail::Array& array : arrays) {
      require(default_axes(array) == first.axes, "{} has the axes {}, but {} has {}. Check --data and --fields.",
              first.title(), first.axes, array.title(), array.axes);
    }
  }
  return first.axes;
}

}  // namespace

Dataset::Dataset(const Selection& selection) : state_(std::make_shared<State>()) {
  Selection& resolved = state_->selection = selection;
  const std::vector<std::string> files = detail::find_files(selection.paths);
  if (resolved.fields.empty()) resolved.fields = detail::default_fields(files.front(), selection.axes.size());
  const std::vector<detail::FieldSet> sets = detail::match_fields(files, resolved.fields);
  if (resolved.axes.empty()) resolved.axes = common_axes(sets);

  std::vector<Block>& blocks = state_->blocks;
  for (const detail::FieldSet& arrays : sets) {
    Block& block = blocks.emplace_back(Block{.fields = select_fields(arrays, resolved)});
    for (std::size_t i = 0; i < arrays.size(); ++i) require_same_components(blocks.front().fields[i], block.fields[i]);
    block.samples = {.first = range_.count, .count = count_of(block.fields.front().axes, Role::sample)};
    block.extent = extent_of(block.fields.front().axes);
    range_.count = block.samples.end();
  }
  for (std::size_t i = 0; i < resolved.fields.size(); ++i) {
    std::ranges::move(channel_names(resolved.fields[i], blocks.front().fields[i].axes),
                      std::back_inserter(state_->channels));
  }
}

const Selection& Dataset::selection() const { return state_->selection; }

int Dataset::dimensions() const {
  return static_cast<int>(std::ranges::count(state_->blocks.front().fields.front().axes, Role::space, &Axis::role));
}

const std::vector<std::string>& Dataset::channels() const { return state_->channels; }

const Dataset::Block& Dataset::block_of(Index sample) const {
  require(sample >= 0 && sample < size(), "There is no sample {}: the data has {}.", sample, size());
  return *std::ranges::partition_point(
      state_->blocks, [&](const Block& block) { return block.samples.end() <= range_.first + sample; });
}

std::span<const Dataset::Block> Dataset::blocks() const { return {&block_of(0), &block_of(size() - 1) + 1}; }

const std::string& Dataset::file_of(Index sample) const { return block_of(sample).fields.front().array.file; }

Extent Dataset::extent(Index sample) const { return block_of(sample).extent; }

Extent Dataset::smallest_extent() const {
  Extent smallest = extent(0);
  for (const Block& block : blocks()) {
    for (std::size_t axis = 0; axis < 3; ++axis) smallest[axis] = std::min(smallest[axis], block.extent[axis]);
  }
  return smallest;
}

Extent Dataset::common_extent() const {
  const Block& first = block_of(0);
  for (const Block& block : blocks()) {
    if (block.extent == first.extent) continue;
    const Extent smallest = smallest_extent();
    fail<InputError>(
        "Samples differ in size: {} has {}, but {} has {}. Train on pieces of one size with --crop, at most {}, or cut "
        "all alike with --slice.",
        first.fields.front().array.title(), to_string(first.extent, dimensions()), block.fields.front().array.title(),
        to_string(block.extent, dimensions()), fmt::join(smallest.end() - dimensions(), smallest.end(), ","));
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

std::string Dataset::fingerprint() const {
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
  for (Index probe = 0; probe < std::min(probes, size()); ++probe) {
    scan(size() <= probes ? probe : probe * (size() - 1) / (probes - 1), [&](std::span<const double> values) {
      for (const double value : values) hash.add(std::bit_cast<std::uint64_t>(value));
    });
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
          "The normalisation is for {} channels, but the data has {}: {}. Check --fields.", normalized,
          channels().size(), fmt::join(channels(), ", "));
  const detail::Strides strides = order == Order::channels_last ? detail::Strides{.cell = std::ssize(channels())}
                                                                : detail::Strides{.channel = volume(box.size)};
  for (const Field& field : block.fields) {
    read_field(state_->reader, field, range_.first + sample - block.samples.first, box, normalization, strides, values);
  }
}

void Dataset::scan(Index sample, const std::function<void(std::span<const double>)>& visit) const {
  constexpr Index most_values = Index{1} << 21;
  const Block& block = block_of(sample);
  const Extent& whole = block.extent;
  Extent piece{};  // whole rows, then whole planes, as far as they fit
  Index room = most_values / std::ssize(channels());
  for (std::size_t axis = 3; axis-- > 0; room /= whole[axis]) piece[axis] = std::clamp<Index>(room, 1, whole[axis]);

  std::vector<double> values;
  for (Index z = 0; z < whole[0]; z += piece[0]) {
    for (Index y = 0; y < whole[1]; y += piece[1]) {
      for (Index x = 0; x < whole[2]; x += piece[2]) {
        const Extent size{std::min(piece[0], whole[0] - z), std::min(piece[1], whole[1] - y),
                          std::min(piece[2], whole[2] - x)};
        values.resize(volume(size) * channels().size());
        for (const Field& field : block.fields) {
          read_field(state_->reader, field, range_.first + sample - block.samples.first,
                     {.origin = {z, y, x}, .size = size}, {}, {.cell = std::ssize(channels())}, values.data());
        }
        visit(values);
      }
    }
  }
}

}  // namespace whorl::io
