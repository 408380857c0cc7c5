#include <whorl/codec/learned/exact_layers.h>

#include <algorithm>
#include <cmath>

namespace whorl::codec::exact {
namespace {

constexpr int weight_bits = 16;
constexpr double largest_weight = 0x1p20;

/// x / (1 + exp(-x)), from a table of the fraction at 64ths up to 16. No library's exp is involved.
double silu_of(double number) {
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

const nn::Variable* variable_of(const nn::Module& model, const std::string& name) {
  const auto variables = model.variables();
  const auto found = std::ranges::find(variables, name, [](const auto& named) { return named.first; });
  return found != variables.end() ? found->second : nullptr;
}

}  // namespace

std::vector<float> values_of(const nn::Module& model, const std::string& name) {
  const nn::Variable* variable = variable_of(model, name);
  return variable != nullptr ? variable->value.values() : std::vector<float>();
}

Layer::Layer(const nn::Module& model, const std::string& name, const nn::ConvOptions& options, bool transposed)
    : stride_(options.stride),
      before_(options.padding.value_or(nn::Padding()).before),
      boundaries_(options.boundaries) {
  const nn::Variable& weight = *variable_of(model, name + ".weight");
  const Shape& stored = weight.shape;
  kernel_ = transposed ? stored : Shape::of(stored.c, stored.space(), stored.n);
  const Index taps = volume(stored.space());
  const auto [inputs, outputs] = std::pair{kernel_.n, kernel_.c};
  const Index columns = taps * outputs;
  const std::vector<float> values = weight.value.values();
  std::vector<std::int32_t> entries(inputs * columns);
  for (Index input = 0; input < inputs; ++input) {
    for (Index tap = 0; tap < taps; ++tap) {
      for (Index output = 0; output < outputs; ++output) {
        const Index place =
            transposed ? (input * taps + tap) * outputs + output : (output * taps + taps - 1 - tap) * inputs + input;
        entries[input * columns + tap * outputs + output] =
            static_cast<std::int32_t>(to_fixed(values[place], weight_bits, largest_weight));
      }
    }
  }
  weights_ = Matrix(entries, inputs);
  bias_.resize(outputs);
  std::ranges::transform(values_of(model, name + ".bias"), bias_.begin(),
                         [](float value) { return to_fixed(value, value_bits + weight_bits, 0x1p40); });

  // Two layers and a bias add up in one sum, which must stay below 2^53.
  const Index affordable = (Index{1} << 51) / static_cast<Index>(largest_weight) / (inputs * taps / volume(stride_));
  largest_input_ = std::min(largest_value, static_cast<double>(affordable));
}

void Layer::add_patch(const Matrix::Part& patch, const Shape& from, Numbers& sums) const {
  const Shape& to = sums.shape;
  // Negative where a tap falls outside.
  const auto target = [&](int axis, Index start, Index tap) {
    const Index length = to.space()[axis];
    const Index place = start * stride_[axis] - before_[axis] + tap;
    if (place >= 0 && place < length) return place;
    return boundaries_[axis] == Boundary::periodic ? (place % length + length) % length : -1;
  };
  const Extent at{patch.vector / from.w / from.h, patch.vector / from.w % from.h, patch.vector % from.w};
  const Index left = target(2, at[2], 0);
  const bool is_unbroken = left >= 0 && left + kernel_.w <= to.w;
  for (Index tap_z = 0; tap_z < kernel_.d; ++tap_z) {
    for (Index tap_y = 0; tap_y < kernel_.h; ++tap_y) {
      const Index z = target(0, at[0], tap_z);
      const Index y = target(1, at[1], tap_y);
      if (z < 0 || y < 0) continue;
      const Index length = is_unbroken ? kernel_.w : 1;
      for (Index tap_x = 0; tap_x < kernel_.w; tap_x += length) {
        const Index x = target(2, at[2], tap_x);
        if (x < 0) continue;
        const Index tap = (tap_z * kernel_.h + tap_y) * kernel_.w + tap_x;
        patch.add_to(&sums.values[to.offset(0, z, y, x)], tap * to.c, length * to.c);
      }
    }
  }
}

void Layer::add_patches(const Numbers& input, Numbers& sums) const {
  weights_.multiply(input.values, largest_input_,
                    [&](const Matrix::Part& patch) { add_patch(patch, input.shape, sums); });
}

Numbers Layer::operator()(const Numbers& input, const Layer* other, const Numbers& other_input) const {
  Numbers sums{
      .shape = Shape::of(1, each_axis([&](int axis) { return input.shape.space()[axis] * stride_[axis]; }), kernel_.c)};
  sums.values.resize(sums.shape.size());
  for (Index i = 0; i < sums.shape.size(); i += kernel_.c) {
    for (Index c = 0; c < kernel_.c; ++c) sums.values[i + c] = bias_[c];
  }
  add_patches(input, sums);
  if (other != nullptr) other->add_patches(other_input, sums);
  for (double& sum : sums.values)
    sum = static_cast<double>((static_cast<Index>(sum) + (1 << (weight_bits - 1))) >> weight_bits);
  return sums;
}

Numbers silu(Numbers numbers) {
  std::ranges::transform(numbers.values, numbers.values.begin(), silu_of);
  return numbers;
}

}  // namespace whorl::codec::exact
