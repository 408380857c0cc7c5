// Element types, and the non-owning views that kernels take.
#pragma once

#include <whorl/core/device.h>
#include <whorl/core/shape.h>

#include <cstddef>
#include <cstdint>

namespace whorl {

/// The element type. Fields are float32, or optionally bfloat16 on a GPU. A norm's sums are float64, and so are all
/// tensors of the reference kernels.
enum class DType : std::uint8_t { bfloat16, float32, float64 };

constexpr std::size_t size_of(DType dtype) { return std::size_t{2} << static_cast<unsigned>(dtype); }

constexpr const char* name_of(DType dtype) {
  return std::array{"bfloat16", "float32", "float64"}[static_cast<int>(dtype)];
}

/// Returns the type of the parameters, statistics, targets and losses that go with fields of type `dtype`.
constexpr DType widened(DType dtype) { return dtype == DType::bfloat16 ? DType::float32 : dtype; }

/// A non-owning view of dense, channels-last memory. Kernels see tensors as Views.
struct View {
  void* data = nullptr;  ///< Null for an optional operand that is absent.
  Shape shape;
  DType dtype = DType::float32;
  Device device;

  template <class T = float>
  constexpr T* as() const {
    return static_cast<T*>(data);
  }
  constexpr bool present() const { return data != nullptr; }
  constexpr Index size() const { return shape.size(); }
  constexpr std::size_t bytes() const { return static_cast<std::size_t>(size()) * size_of(dtype); }

  /// Returns `count` consecutive values from index `first` on, ignoring the shape.
  View flat_slice(Index first, Index count) const {
    return {.data = as<std::byte>() + first * size_of(dtype), .shape = {.c = count}, .dtype = dtype, .device = device};
  }
};

/// A view to which a kernel writes a result. The kernel adds to the memory if `accumulate` is set and overwrites it
/// otherwise, so gradients never need zeroing.
struct Output : View {
  bool accumulate = false;
};

}  // namespace whorl
