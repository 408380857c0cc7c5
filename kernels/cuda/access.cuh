// Scalar and vectorised (16-byte) loads and stores. A kernel is a template on its Access and computes in float32, so
// the same source serves float32 and bfloat16, and both the "scalar" and the "packed" variant.
#pragma once

#include <whorl/core/view.h>
#include <whorl/kernels/cuda/ptx.cuh>

#include <bit>
#include <type_traits>

namespace whorl::kernels::cuda {

/// An aligned array, which is loaded or stored by one instruction, or by two if it has 32 bytes.
template <class Word, int Count>
struct alignas(sizeof(Word) * Count < 16 ? sizeof(Word) * Count : 16) Words {
  Word at[Count];
};

/// Loads and stores a *pack* of `Width` consecutive values of type `T`.
template <class T, int Width>
struct Access {
  static constexpr int width = Width;
  static constexpr bool is_narrow = std::is_same_v<T, Bfloat16>;
  using Values = std::array<float, Width>;
  /// The float32 access of the same width, for parameters, statistics and targets.
  using Wide = Access<float, Width>;
  /// The type of a thread's accumulators: float for bfloat16 values, and double for float32.
  using Sum = std::conditional_t<is_narrow, float, double>;

  static __device__ Values load(const T* from) {
    if constexpr (is_narrow && Width > 1) {
      return unpacked(*reinterpret_cast<const Words<std::uint32_t, Width / 2>*>(from));
    } else {
      const auto words = *reinterpret_cast<const Words<T, Width>*>(from);
      return each([&](int k) { return static_cast<float>(words.at[k]); });
    }
  }

  template <int Count>
  static __device__ Values unpacked(Words<std::uint32_t, Count> pairs) {
    return each([&](int k) {
      return std::bit_cast<float>(k % 2 == 0 ? pairs.at[k / 2] << 16U : pairs.at[k / 2] & 0xffff0000U);
    });
  }

  static __device__ void store(T* to, const Values& values) {
    if constexpr (is_narrow && Width > 1) {
      Words<std::uint32_t, Width / 2> pairs;
      for (int k = 0; k < Width / 2; ++k) pairs.at[k] = round_to_bfloat16_pair(values[2 * k], values[2 * k + 1]);
      *reinterpret_cast<decltype(pairs)*>(to) = pairs;
    } else if constexpr (is_narrow) {
      to->bits = static_cast<std::uint16_t>(round_to_bfloat16_pair(values[0], 0));
    } else {
      Words<T, Width> words;
      for (int k = 0; k < Width; ++k) words.at[k] = values[k];
      *reinterpret_cast<decltype(words)*>(to) = words;
    }
  }

  static __device__ Values load(const View& view, Index first) { return load(view.as<T>() + first); }
  static __device__ void store(const View& view, Index first, const Values& values) {
    store(view.as<T>() + first, values);
  }

  static __device__ void put(const Output& output, Index first, Values values) {
    if (output.accumulate) add(values, load(output, first));
    store(output, first, values);
  }

  static __device__ void add(Values& values, const Values& more) {
    for (int k = 0; k < Width; ++k) values[k] += more[k];
  }

  /// Returns the pack {value(0), value(1), ...}.
  template <class Value>
  static __device__ Values each(const Value& value) {
    Values values;
#pragma unroll
    for (int k = 0; k < Width; ++k) values[k] = value(k);
    return values;
  }

  /// Returns the values rounded to `T`, as a store would round them.
  static __device__ Values rounded(const Values& values) {
    if constexpr (!is_narrow) return values;
    return each([&](int k) { return std::bit_cast<float>(round_to_bfloat16_pair(0, values[k])); });
  }
};

constexpr int packed_width(DType dtype) { return 16 / static_cast<int>(size_of(dtype)); }

template <class T, bool Packed>
using AccessFor = Access<T, Packed ? 16 / sizeof(T) : 1>;

}  // namespace whorl::kernels::cuda
