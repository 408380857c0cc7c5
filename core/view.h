#pragma once

#include <whorl/core/device.h>
#include <whorl/core/shape.h>

#include <cstddef>
#include <cstdint>

namespace whorl {

/// Models run in float32. Sums that cross ranks are float64, and so is every tensor of the reference kernels.
enum class DType : std::uint8_t { float32, float64 };

constexpr std::size_t size_of(DType dtype) { return dtype == DType::float32 ? sizeof(float) : sizeof(double); }

/// Dense, channels-last memory that something else owns: what a kernel sees of a tensor.
struct View {
  void* data = nullptr;  ///< Null for an optional operand that is absent.
  Shape shape;
  DType dtype = DType::float32;
  Device device;

  template <class T = float>
  constexpr T* as() const {
    return static_cast<T*>(data);
  }
  constexpr Index size() const { return shape.size(); }
  constexpr std::size_t bytes() const { return static_cast<std::size_t>(size()) * size_of(dtype); }

  /// A run of values, whatever the shape.
  View flat_slice(Index first, Index count) const {
    return {.data = as<std::byte>() + first * size_of(dtype), .shape = {.c = count}, .dtype = dtype, .device = device};
  }
};

/// A result that overwrites its memory or is added to it, so that no gradient needs zeroing first.
struct Output : View {
  bool accumulate = false;
};

}  // namespace whorl
