#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/store/wire_tensor.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace whorl::io {
namespace {

using Type = WireTensor::Type;

constexpr std::array<std::string_view, 8> names{"FLOAT", "DOUBLE", "INT8",  "INT16",
                                                "INT32", "INT64",  "UINT8", "UINT16"};

template <class Use>
auto with_value_of(Type type, const Use& use) {
  switch (type) {
    case Type::float64: return use(double{});
    case Type::int8: return use(std::int8_t{});
    case Type::int16: return use(std::int16_t{});
    case Type::int32: return use(std::int32_t{});
    case Type::int64: return use(std::int64_t{});
    case Type::uint8: return use(std::uint8_t{});
    case Type::uint16: return use(std::uint16_t{});
    default: return use(float{});
  }
}

std::size_t width_of(Type type) {
  return with_value_of(type, [](auto value) { return sizeof value; });
}

template <class Number>
WireTensor make(Type type, std::span<const Number> values, std::vector<Index> shape) {
  WireTensor tensor{type, std::move(shape), {reinterpret_cast<const char*>(values.data()), values.size_bytes()}};
  tensor.check();
  return tensor;
}

template <class Number>
std::vector<Number> converted(const WireTensor& tensor) {
  std::vector<Number> values(tensor.size());
  with_value_of(tensor.type, [&](auto value) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&value, tensor.bytes.data() + i * sizeof value, sizeof value);
      values[i] = static_cast<Number>(value);
    }
  });
  return values;
}

}  // namespace

WireTensor WireTensor::of(std::span<const float> values, std::vector<Index> shape) {
  return make(Type::float32, values, std::move(shape));
}

WireTensor WireTensor::of(std::span<const double> values, std::vector<Index> shape) {
  return make(Type::float64, values, std::move(shape));
}

WireTensor WireTensor::of(std::span<const std::int32_t> values, std::vector<Index> shape) {
  return make(Type::int32, values, std::move(shape));
}

void WireTensor::check() const {
  require(!shape.empty() && std::ssize(shape) <= limits::axes, "A tensor has from 1 to {} axes, not {}.", limits::axes,
          shape.size());
  require(std::ranges::min(shape) > 0, "The sizes of a tensor must be 1 or more, not ({}).", fmt::join(shape, ", "));
  auto expected = static_cast<double>(width_of(type));  // an integer could overflow
  for (const Index size : shape) expected *= static_cast<double>(size);
  if (expected != static_cast<double>(bytes.size()))
    fail<InputError>("{} takes {:.15g} bytes, and {} came.", describe(), expected, bytes.size());
}

Index WireTensor::size() const { return static_cast<Index>(bytes.size() / width_of(type)); }

std::vector<float> WireTensor::floats() const { return converted<float>(*this); }

std::vector<double> WireTensor::doubles() const { return converted<double>(*this); }

std::string WireTensor::describe() const { return fmt::format("{} ({})", name_of(type), fmt::join(shape, ", ")); }

std::string_view name_of(Type type) { return names[static_cast<std::size_t>(type)]; }

std::optional<Type> type_named(std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(static_cast<Type>(found - names.begin()));
}

std::string printable(std::string_view word) {
  constexpr std::size_t most_shown = 80;
  std::string shown(word.substr(0, most_shown));
  std::ranges::replace_if(shown, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '?');
  return word.size() > most_shown ? shown + "..." : shown;
}

}  // namespace whorl::io
