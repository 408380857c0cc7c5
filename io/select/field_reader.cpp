#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/select/field_reader.h>
#include <whorl/io/select/rows.h>
#include <whorl/io/storage/missing_values.h>
#include <whorl/io/support/workers.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace whorl::io::detail {
namespace {

/// A field's slab for one box, and how far apart neighbours lie once it is read: 0 along an axis that it lacks.
struct Crop {
  Hyperslab slab;
  Index size = 1;
  Extent space_strides{};
  Indices component_offsets{0};
};

Crop cut_of(const Block& block, const Field& field, Index sample, const Box& box) {
  // For each letter: the sample's index along it, or which of the box's axes it is.
  Indices meaning(block.letters.size());
  for (std::size_t letter = meaning.size(), space = 3; letter-- > 0;) {
    const Role role = role_of(block.letters[letter]);
    if (role == Role::sample)
      meaning[letter] = std::exchange(sample, sample / block.counts[letter]) % block.counts[letter];
    if (role == Role::space) meaning[letter] = static_cast<Index>(--space);
  }

  Crop cut{.slab = field.selected()};
  for (std::size_t axis = cut.slab.size(); axis-- > 0;) {
    const auto& [role, letter, selected] = field.axes[axis];
    StridedRange& steps = cut.slab[axis];
    if (letter == no_letter) continue;
    if (role == Role::sample) {
      steps = {.first = selected.first + meaning[letter] * selected.step, .count = 1};
    } else if (role == Role::space) {
      steps.first += box.origin[meaning[letter]] * steps.step;
      steps.count = box.size[meaning[letter]];
      cut.space_strides[meaning[letter]] = cut.size;
    } else {
      Indices& offsets = cut.component_offsets;
      const Index inner = std::ssize(offsets);
      for (Index i = inner; i < inner * steps.count; ++i) offsets.push_back(offsets[i - inner] + cut.size);
    }
    cut.size *= steps.count;
  }
  return cut;
}

/// False for NaN too.
bool fits_float(double value) { return std::abs(value) <= std::numeric_limits<float>::max(); }

[[noreturn]] void fail_on_value(const Array& array, const Indices& index, double value) {
  if (!std::isfinite(value)) fail_on_invalid(array, index, std::isnan(value) ? "NaN" : "infinity");
  fail<InputError>(
      "{} holds {:g} at index [{}], which overflows float32{}. Rescale the data, or leave that part out with {}.",
      array.title(), value, fmt::join(index, ", "), fits_float(value) ? " once normalised" : "", "slice"_option);
}

/// How far apart neighbours are put.
struct Strides {
  Index cell;
  Index channel;
};

std::pair<double, double> offset_and_gain(const Normalization& normalization, Index channel) {
  return {normalization.offset.empty() ? 0 : normalization.offset[channel],
          normalization.scale.empty() ? 1 : 1 / normalization.scale[channel]};
}

template <class Stored, class Value>
void read_field(ArrayReader& reader, const Field& field, const Crop& cut, const Extent& size,
                const Normalization& normalization, Strides strides, Value* values, NotFinite not_finite) {
  const Bytes buffer(cut.size * sizeof(Stored));
  auto* const stored = buffer.as<Stored>();
  reader.read(field.array, cut.slab, stored);

  // Where the rows follow on from one another, all of them are one.
  const auto [plane_stride, row_stride, cell_stride] = cut.space_strides;
  const bool is_one_row = (size[1] == 1 || row_stride == size[2] * cell_stride) &&
                          (size[0] == 1 || plane_stride == size[1] * size[2] * cell_stride);
  const Index length = is_one_row ? volume(size) : size[2];
  for (Index row = 0; row < volume(size) / length; ++row) {
    Index channel = field.first_channel;
    for (const Index component : cut.component_offsets) {
      const auto [offset, gain] = offset_and_gain(normalization, channel);
      const Index from = row / size[1] * plane_stride + row % size[1] * row_stride + component;
      Value* to = values + row * length * strides.cell + channel++ * strides.channel;
      if constexpr (std::is_same_v<Value, float>) {
        if (normalize_row(&stored[from], cell_stride, length, offset, gain, to)) continue;
      }
      for (Index x = 0; x < length; ++x) {
        const double physical = stored[from + x * cell_stride];
        // A valid value keeps its result, so that its rounding does not depend on its neighbours.
        if (std::is_same_v<Value, float> && fits_float(physical) && fits_float(to[x])) continue;
        const bool is_kept = not_finite == NotFinite::kept && !std::isfinite(physical);
        const double value = is_kept ? physical : (physical - offset) * gain;
        const bool fits = is_kept || (fits_float(physical) && fits_float(value));
        if (!fits && (std::isfinite(physical) || !reader.masks()))
          fail_on_value(field.array, index_at(cut.slab, from + x * cell_stride), physical);
        to[x * strides.cell] = fits ? static_cast<Value>(value) : std::numeric_limits<Value>::quiet_NaN();
      }
    }
  }
}

template <class Value>
void read_fields(ArrayReader& reader, const Block& block, Index sample, const Box& box,
                 const Normalization& normalization, Strides strides, Value* values,
                 NotFinite not_finite = NotFinite::invalid) {
  for (const Field& field : block.fields) {
    // Rounding to float comes after normalising, or small fluctuations about a large mean would be lost.
    const auto read = field.array.type.fits_float() && !field.array.is_packed() ? read_field<float, Value>
                                                                                : read_field<double, Value>;
    read(reader, field, cut_of(block, field, sample, box), box.size, normalization, strides, values, not_finite);
  }
}

/// Reads a box into one plane for each channel, if its arrays store it so in a type that float32 holds.
bool read_planes(ArrayReader& reader, const Block& block, Index sample, const Box& box, float* planes) {
  const Index cells = volume(box.size);
  std::vector<Crop> cuts;
  for (const Field& field : block.fields) {
    const Crop& cut = cuts.emplace_back(cut_of(block, field, sample, box));
    const Indices& starts = cut.component_offsets;
    const bool is_planar = cut.size == cells * std::ssize(starts) && (starts.size() == 1 || starts[1] == cells) &&
                           starts.back() == cut.size - cells;
    if (!is_planar || !field.array.type.fits_float() || field.array.is_packed()) return false;
  }
  for (std::size_t i = 0; i < cuts.size(); ++i)
    reader.read(block.fields[i].array, cuts[i].slab, planes + block.fields[i].first_channel * cells);
  return true;
}

}  // namespace

void read_sample(ArrayReader& reader, const Block& block, Index sample, const Box& box,
                 const Normalization& normalization, Order order, float* values) {
  // Pieces that stay in the processor's cache. Other storage has its own units of work, which pieces would only cut.
  const bool is_plain =
      std::ranges::all_of(block.fields, [](const Field& field) { return field.array.storage == Storage::c_order; });
  std::vector<Box> pieces;
  for_each_piece(box, (Index{1} << (is_plain ? 18 : 26)) / block.channels,
                 [&](const Box& piece) { pieces.push_back(piece); });

  // One pass normalises and interleaves the usual data. Whatever it cannot take is read again, value by value.
  const bool may_fuse = !reader.masks() && block.channels <= most_fused_channels &&
                        (order == Order::channels_last || block.channels == 1);
  const std::vector<double> offsets =
      normalization.offset.empty() ? std::vector<double>(block.channels) : normalization.offset;
  std::vector<double> gains(block.channels, 1);
  std::ranges::transform(normalization.scale, gains.begin(), [](double scale) { return 1 / scale; });

  parallel_for(std::ssize(pieces), [&](Index i) {
    const Box& piece = pieces[i];
    const auto from_origin = [&](int axis) { return piece.origin[axis] - box.origin[axis]; };
    const Index first = Shape::of(1, box.size, 1).offset(0, from_origin(0), from_origin(1), from_origin(2));
    const Index cells = volume(piece.size);
    const bool is_interleaved = order == Order::channels_last && block.channels > 1;
    const Bytes planes(may_fuse || is_interleaved ? cells * block.channels * sizeof(float) : 0);
    if (may_fuse && read_planes(reader, block, sample, piece, planes.as<float>()) &&
        normalize_and_interleave(planes.as<float>(), cells, offsets, gains, values + first * block.channels))
      return;
    if (!is_interleaved) {
      read_fields(reader, block, sample, piece, normalization, {.cell = 1, .channel = volume(box.size)},
                  values + first);
      return;
    }
    read_fields(reader, block, sample, piece, normalization, {.cell = 1, .channel = cells}, planes.as<float>());
    interleave(planes.as<float>(), cells, block.channels, values + first * block.channels);
  });
}

void read_exactly(ArrayReader& reader, const Block& block, Index sample, const Box& box, double* values,
                  NotFinite not_finite) {
  read_fields(reader, block, sample, box, {}, {.cell = block.channels, .channel = 1}, values, not_finite);
}

void read_stored_values(ArrayReader& reader, const Block& block, Index sample, const Box& box, StoredValue* values) {
  for (const Field& field : block.fields) {
    const Crop cut = cut_of(block, field, sample, box);
    const Bytes buffer(cut.size * sizeof(StoredValue));
    reader.read_stored(field.array, cut.slab, buffer.as<StoredValue>());
    const auto [plane_stride, row_stride, cell_stride] = cut.space_strides;
    for (Index row = 0; row < box.size[0] * box.size[1]; ++row) {
      const StoredValue* from =
          buffer.as<StoredValue>() + row / box.size[1] * plane_stride + row % box.size[1] * row_stride;
      StoredValue* to = values + row * box.size[2] * block.channels + field.first_channel;
      for (const Index component : cut.component_offsets) {
        for (Index x = 0; x < box.size[2]; ++x) to[x * block.channels] = from[component + x * cell_stride];
        ++to;
      }
    }
  }
}

Box first_piece(const Box& box, Index most_cells) {
  Box piece{.origin = box.origin};
  for (std::size_t axis = 3; axis-- > 0; most_cells /= box.size[axis])
    piece.size[axis] = std::clamp<Index>(most_cells, 1, box.size[axis]);
  return piece;
}

void for_each_piece(const Box& box, Index most_cells, const std::function<void(const Box&)>& visit) {
  const Extent step = first_piece(box, most_cells).size;
  for (Index z = 0; z < box.size[0]; z += step[0]) {
    for (Index y = 0; y < box.size[1]; y += step[1]) {
      for (Index x = 0; x < box.size[2]; x += step[2]) {
        const Extent at{z, y, x};
        visit({.origin = each_axis([&](int axis) { return box.origin[axis] + at[axis]; }),
               .size = each_axis([&](int axis) { return std::min(step[axis], box.size[axis] - at[axis]); })});
      }
    }
  }
}

}  // namespace whorl::io::detail
