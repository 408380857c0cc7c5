#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/field_reader.h>

#include <bit>
#include <cmath>
#include <limits>
#include <memory>

namespace whorl::io::detail {
namespace {

/// A hyperslab, and how far apart neighbours along its axes lie when it is read in stored order.
struct Slab {
  std::vector<Axis> axes;
  Index size = 1;
  Extent space_strides{};
  std::vector<Index> component_offsets{0};
};

Slab slab_of(const Field& field, Index sample, const Box& box) {
  Slab slab{.axes = field.axes};
  std::size_t space = 3;
  for (auto axis = slab.axes.rbegin(); axis != slab.axes.rend(); ++axis) {
    if (axis->role == Role::sample) {
      axis->first += sample % axis->count * axis->step;
      sample /= axis->count;
      axis->count = 1;
    } else if (axis->role == Role::space) {
      --space;
      axis->first += box.origin[space] * axis->step;
      axis->count = box.size[space];
      slab.space_strides[space] = slab.size;
    } else {
      std::vector<Index>& offsets = slab.component_offsets;
      const Index inner = std::ssize(offsets);
      for (Index i = inner; i < inner * axis->count; ++i) offsets.push_back(offsets[i - inner] + slab.size);
    }
    slab.size *= axis->count;
  }
  return slab;
}

/// False for NaN too.
bool fits_float(double value) { return std::abs(value) <= std::numeric_limits<float>::max(); }

[[noreturn]] void fail_on_value(const Array& array, const Slab& slab, Index position, double value) {
  std::vector<Index> index(slab.axes.size());
  for (std::size_t i = index.size(); i-- > 0;) {
    index[i] = slab.axes[i].first + position % slab.axes[i].count * slab.axes[i].step;
    position /= slab.axes[i].count;
  }
  require(std::isfinite(value), "{} holds {} at index [{}]. Repair the data, or leave that part out with --slice.",
          array.title(), std::isnan(value) ? "NaN" : "infinity", fmt::join(index, ", "));
  fail<InputError>(
      "{} holds {:g} at index [{}], which overflows float32{}. Rescale the data, or leave that part out "
      "with --slice.",
      array.title(), value, fmt::join(index, ", "), fits_float(value) ? " once normalised" : "");
}

/// False if a value may not fit a float. Without branches, so that the compiler makes vectors of it.
template <class Stored, class Value>
bool normalize_row(const Stored* from, Index from_step, Index count, double offset, double scale, Value* to,
                   Index to_step) {
  // One more than an exponent of all ones, which infinity and NaN have, carries into the top bit.
  const auto carry = [](double value) {
    return (std::bit_cast<std::uint32_t>(static_cast<float>(value)) & 0x7f800000U) + 0x00800000U;
  };
  const double gain = 1 / scale;
  std::uint32_t carries = 0;
  for (Index x = 0; x < count; ++x) {
    const double physical = from[x * from_step];
    const double value = (physical - offset) * gain;
    carries |= carry(physical) | carry(value);
    to[x * to_step] = static_cast<Value>(value);
  }
  return carries >> 31U == 0;
}

template <class Stored, class Value>
void read_as(ArrayReader& reader, const Field& field, const Slab& slab, const Extent& size,
             const Normalization& normalization, Strides strides, Value* values) {
  const auto stored = std::make_unique_for_overwrite<Stored[]>(slab.size);
  reader.read(field.array, slab.axes, stored.get());

  const auto [plane_stride, row_stride, cell_stride] = slab.space_strides;
  for (Index row = 0; row < size[0] * size[1]; ++row) {
    Index channel = field.first_channel;
    for (const Index component : slab.component_offsets) {
      const double offset = normalization.offset.empty() ? 0 : normalization.offset[channel];
      const double scale = normalization.scale.empty() ? 1 : normalization.scale[channel];
      const Index from = row / size[1] * plane_stride + row % size[1] * row_stride + component;
      Value* to = values + row * size[2] * strides.cell + channel++ * strides.channel;
      if (normalize_row(&stored[from], cell_stride, size[2], offset, scale, to, strides.cell)) continue;
      for (Index x = 0; x < size[2]; ++x) {
        const double physical = stored[from + x * cell_stride];
        if (!fits_float(physical) || !fits_float((physical - offset) / scale))
          fail_on_value(field.array, slab, from + x * cell_stride, physical);
      }
    }
  }
}

}  // namespace

template <class Value>
void read_field(ArrayReader& reader, const Field& field, Index sample, const Box& box,
                const Normalization& normalization, Strides strides, Value* values) {
  const Slab slab = slab_of(field, sample, box);
  // Rounding to float comes after normalising, or small fluctuations about a large mean would be lost.
  const auto read = field.array.wider_than_float ? read_as<double, Value> : read_as<float, Value>;
  read(reader, field, slab, box.size, normalization, strides, values);
}

template void read_field(ArrayReader&, const Field&, Index, const Box&, const Normalization&, Strides, float*);
template void read_field(ArrayReader&, const Field&, Index, const Box&, const Normalization&, Strides, double*);

}  // namespace whorl::io::detail
