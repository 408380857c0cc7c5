#include <whorl/codec/entropy/exact_product.h>
#include <whorl/codec/predict/exact_decoder.h>
#include <whorl/core/check.h>
#include <whorl/nn/models/cae.h>

#include <algorithm>
#include <cmath>

namespace whorl::codec {
namespace {

using Layer = ExactDecoder::Layer;
using Numbers = ExactDecoder::Numbers;

constexpr int value_bits = 12;  // after the point
constexpr int weight_bits = 16;
constexpr double largest_value = 0x1p24;
constexpr double largest_weight = 0x1p20;

/// Scaling by a power of two is exact, and so is this rounding.
double fixed(float number, int bits, double largest) {
  return std::isnan(number) ? 0 : std::round(std::clamp(std::ldexp(double{number}, bits), -largest, largest));
}

void drop_weight_bits(Numbers& sums) {
  for (double& sum : sums.values)
    sum = static_cast<double>((static_cast<Index>(sum) + (1 << (weight_bits - 1))) >> weight_bits);
}

/// x / (1 + exp(-x)), from a table of the fraction at 64ths up to 16. No library's exp is involved.
double silu(double number) {
  constexpr int gap_bits = value_bits - 6;
  static constexpr auto fractions = [] {
    constexpr Index one = Index{1} << 30;
    constexpr Index decay = 1057095000;  // exp(-1 / 64)
    std::array<Index, 1026> table{};
    Index power = one;
    for (Index& fraction : table) {
      fraction = (one << 16) / (one + power);
      power = power * decay >> 30;
    }
    return table;
  }();
  const auto x = static_cast<Index>(number);
  const Index size = std::min<Index>(std::abs(x), Index{16} << value_bits);
  const Index entry = size >> gap_bits;
  const Index fraction =
      fractions[entry] + ((fractions[entry + 1] - fractions[entry]) * (size - (entry << gap_bits)) >> gap_bits);
  return static_cast<double>(x * (x < 0 ? (1 << 16) - fraction : fraction) >> 16);
}

Layer layer_of(const nn::Module& model, const std::string& name, const nn::ConvOptions& options, bool transposed) {
  const auto variables = model.variables();
  const auto find = [&](const char* suffix) {
    const auto found = std::ranges::find(variables, name + suffix, [](const auto& named) { return named.first; });
    return found != variables.end() ? found->second->value : Tensor();
  };
  const Tensor weight = find(".weight");
  const Shape& stored = weight.shape();
  Layer layer{.kernel = transposed ? stored : Shape::of(stored.c, stored.space(), stored.n),
              .stride = options.stride,
              .before = options.padding.value_or(nn::Padding()).before};
  const Index taps = volume(stored.space());
  const auto [inputs, outputs] = std::pair{layer.kernel.n, layer.kernel.c};
  const Index columns = round_up(taps * outputs, product_columns);
  const std::vector<float> values = weight.values();
  layer.weights.resize(inputs * columns);
  for (Index input = 0; input < inputs; ++input) {
    for (Index tap = 0; tap < taps; ++tap) {
      for (Index output = 0; output < outputs; ++output) {
        const Index place =
            transposed ? (input * taps + tap) * outputs + output : (output * taps + taps - 1 - tap) * inputs + input;
        layer.weights[input * columns + tap * outputs + output] = fixed(values[place], weight_bits, largest_weight);
      }
    }
  }
  layer.bias.resize(outputs);
  if (const Tensor bias = find(".bias"); bias.defined())
    std::ranges::transform(bias.values(), layer.bias.begin(),
                           [](float value) { return fixed(value, value_bits + weight_bits, 0x1p40); });

  // Two layers and a bias add up in one sum, which must stay below 2^53.
  const Index affordable =
      (Index{1} << 51) / static_cast<Index>(largest_weight) / (inputs * taps / volume(layer.stride));
  layer.largest_input = std::min(largest_value, static_cast<double>(affordable));
  return layer;
}

Numbers only_bias(const Layer& layer, const Shape& input) {
  Numbers sums{.shape = Shape::of(1, each_axis([&](int axis) { return input.space()[axis] * layer.stride[axis]; }),
                                  layer.kernel.c)};
  sums.values.reserve(sums.shape.size());
  for (Index cell = 0; cell < sums.shape.cells(); ++cell)
    sums.values.insert(sums.values.end(), layer.bias.begin(), layer.bias.end());
  return sums;
}

void add_patches(const Layer& layer, const Numbers& input, const io::AxisSet& periodic, Numbers& sums) {
  const Shape& from = input.shape;
  const Shape& to = sums.shape;
  const Shape& kernel = layer.kernel;
  // Negative where a tap falls outside.
  const auto target = [&](int axis, Index cell, Index tap) {
    const Index length = to.space()[axis];
    const Index place = cell * layer.stride[axis] - layer.before[axis] + tap;
    if (place >= 0 && place < length) return place;
    return periodic[axis] ? (place % length + length) % length : -1;
  };
  constexpr Index run = 64;
  const Index columns = std::ssize(layer.weights) / kernel.n;
  std::vector<double> cells(run * from.c);
  std::vector<double> patches(round_up(std::min(run, from.cells()), product_rows) * columns);
  for (Index first = 0; first < from.cells(); first += run) {
    const Index count = std::min(run, from.cells() - first);
    for (Index i = 0; i < count * from.c; ++i)
      cells[i] = std::clamp(input.values[first * from.c + i], -layer.largest_input, layer.largest_input);
    multiply(cells.data(), layer.weights.data(), patches.data(), round_up(count, product_rows), from.c, columns);

    for (Index cell = first; cell < first + count; ++cell) {
      const Extent at{cell / from.w / from.h, cell / from.w % from.h, cell % from.w};
      const Index left = target(2, at[2], 0);
      const bool is_unbroken = left >= 0 && left + kernel.w <= to.w;
      const double* patch = &patches[(cell - first) * columns];
      for (Index tap_z = 0; tap_z < kernel.d; ++tap_z) {
        for (Index tap_y = 0; tap_y < kernel.h; ++tap_y, patch += kernel.w * to.c) {
          const Index z = target(0, at[0], tap_z);
          const Index y = target(1, at[1], tap_y);
          if (z < 0 || y < 0) continue;
          const Index length = is_unbroken ? kernel.w : 1;
          for (Index tap_x = 0; tap_x < kernel.w; tap_x += length) {
            const Index x = target(2, at[2], tap_x);
            if (x < 0) continue;
            double* const out = &sums.values[to.offset(0, z, y, x)];
            std::transform(out, out + length * to.c, patch + tap_x * to.c, out, std::plus());
          }
        }
      }
    }
  }
}

}  // namespace

ExactDecoder::ExactDecoder(const nn::TrainedModel& model)
    : architecture_(model.network->architecture()), normalization_(model.normalization) {
  require(exists_for(architecture_), "The model {} has no exact decoder.", architecture_.model);
  for (std::size_t i = architecture_.stages.size(); i-- > 0;) {
    const nn::StageLayout layout(architecture_, i);
    const auto layer = [&](const char* part, const nn::ConvOptions& options, bool transposed) {
      return layer_of(*model.network, fmt::format("decoder.{}.{}", i, part), options, transposed);
    };
    stages_.push_back({.linear = layer("linear", layout.patches, true),
                       .hidden = layer("correction.0", layout.neighbours, false),
                       .correction = layer("correction.2", layout.patches, true),
                       .unflattened = layout.is_dense ? std::optional(layout.patch) : std::nullopt});
  }
}

std::vector<double> ExactDecoder::decode(std::span<const float> latent, const io::Box& box) const {
  const Shape field = Shape::of(1, box.size, architecture_.channels);
  Numbers numbers{.shape = architecture_.latent_shape(field)};
  for (const float value : latent) numbers.values.push_back(fixed(value, value_bits, largest_value));
  for (const Stage& stage : stages_) {
    Numbers hidden = only_bias(stage.hidden, numbers.shape);
    add_patches(stage.hidden, numbers, architecture_.periodic, hidden);
    drop_weight_bits(hidden);
    std::ranges::transform(hidden.values, hidden.values.begin(), silu);

    Numbers grown = only_bias(stage.linear, numbers.shape);
    add_patches(stage.linear, numbers, architecture_.periodic, grown);
    add_patches(stage.correction, hidden, architecture_.periodic, grown);
    drop_weight_bits(grown);
    numbers = {.shape = stage.unflattened.value_or(grown.shape), .values = std::move(grown.values)};
  }

  // From here on each operation is one that IEEE 754 rounds in one way only.
  std::vector<float> profile(normalization_.profile.empty() ? 0 : field.size());
  normalization_.add_profile(1, box, profile.data());
  std::vector<double> values(field.size());
  for (Index row = 0; row < field.d * field.h; ++row) {
    const double* const from = &numbers.values[numbers.shape.offset(0, row / field.h, row % field.h, 0)];
    for (Index i = 0, place = row * field.w * field.c; i < field.w * field.c; i += field.c) {
      for (Index c = 0; c < field.c; ++c, ++place) {
        const double stored = from[i + c] / (1 << value_bits) + (profile.empty() ? 0 : profile[place]);
        values[place] =
            normalization_.scale.empty() ? stored : stored * normalization_.scale[c] + normalization_.offset[c];
      }
    }
  }
  return values;
}

}  // namespace whorl::codec
