// The tensors that a store exchanges with its clients.
#pragma once

#include <whorl/core/shape.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace whorl::io {

/// A tensor as solvers send it: row-major, in the host's byte order.
struct WireTensor {
  enum class Type : std::uint8_t { float32, float64, int8, int16, int32, int64, uint8, uint16 };

  Type type = Type::float32;
  std::vector<Index> shape;
  std::string bytes;

  static WireTensor of(std::span<const float> values, std::vector<Index> shape);
  static WireTensor of(std::span<const double> values, std::vector<Index> shape);
  static WireTensor of(std::span<const std::int32_t> values, std::vector<Index> shape);

  /// Throws an InputError unless the shape and the type account for the bytes.
  void check() const;

  Index size() const;
  /// Return the values, converted from the tensor's own type.
  std::vector<float> floats() const;
  std::vector<double> doubles() const;

  /// Returns the type and shape, such as "FLOAT (3, 8, 8)".
  std::string describe() const;
};

/// Convert between a type and its name in the protocol, such as "FLOAT".
std::string_view name_of(WireTensor::Type type);
std::optional<WireTensor::Type> type_named(std::string_view name);

/// Returns a client's key or word in a form that is safe to print on one line of a message.
std::string printable(std::string_view word);

}  // namespace whorl::io
