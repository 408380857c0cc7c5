// Compiled for each of Highway's instruction sets. The plain loops have no branches, so that the compiler makes
// vectors.
#include <whorl/io/select/rows.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/io/select/rows.cpp"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::io::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// One more than an exponent of all ones, which infinity and NaN have, carries into the top bit.
HWY_INLINE std::uint32_t carry(float value) {
  return (std::bit_cast<std::uint32_t>(value) & 0x7f800000U) + 0x00800000U;
}

template <class Stored>
HWY_INLINE bool normalize(const Stored* HWY_RESTRICT from, Index step, Index count, double offset, double gain,
                          float* HWY_RESTRICT to) {
  std::uint32_t carries = 0;
  for (Index x = 0; x < count; ++x) {
    to[x] = static_cast<float>((from[x * step] - offset) * gain);
    carries |= carry(static_cast<float>(from[x * step])) | carry(to[x]);
  }
  return carries >> 31U == 0;
}

/// In twice the lanes. As the sum of two floats, even a large offset costs the result no more than its last bit.
HWY_INLINE bool normalize_in_float(const float* HWY_RESTRICT from, Index step, Index count, double offset, float gain,
                                   float* HWY_RESTRICT to) {
  const auto high = static_cast<float>(offset);
  const auto low = static_cast<float>(offset - high);
  std::uint32_t carries = 0;
  for (Index x = 0; x < count; ++x) {
    to[x] = (from[x * step] - high - low) * gain;
    carries |= carry(to[x]);
  }
  return carries >> 31U == 0;
}

bool normalize_floats(const float* from, Index step, Index count, double offset, double gain, float* to) {
  const auto narrow = static_cast<float>(gain);
  if (!std::isnormal(narrow)) return normalize(from, step, count, offset, gain, to);
  return step == 1 ? normalize_in_float(from, 1, count, offset, narrow, to)
                   : normalize_in_float(from, step, count, offset, narrow, to);
}

bool normalize_doubles(const double* from, Index step, Index count, double offset, double gain, float* to) {
  return step == 1 ? normalize(from, 1, count, offset, gain, to) : normalize(from, step, count, offset, gain, to);
}

HWY_INLINE void weave(const float* HWY_RESTRICT planes, Index cells, Index count, Index channels,
                      float* HWY_RESTRICT to) {
  for (Index cell = 0; cell < count; ++cell) {
    for (Index channel = 0; channel < channels; ++channel)
      to[cell * channels + channel] = planes[channel * cells + cell];
  }
}

/// Interleaves the channels of as many cells as whole steps hold, and returns that number. `change(vector, channel)`
/// gives the values to store. A batch is not used until the next step, so non-temporal stores write it, which saves
/// fetching what they overwrite.
template <Index Channels, class Change>
HWY_INLINE Index weave_past_the_cache(const float* planes, Index cells, float* to, const Change& change) {
  constexpr hn::ScalableTag<float> floats;
  constexpr Index lanes = hn::MaxLanes(floats);
  constexpr Index at_once = 16;  // whole cache lines of the result
  Index cell = 0;
  for (; cell + at_once <= cells && reinterpret_cast<std::uintptr_t>(to) % 64 == 0; cell += at_once) {
    alignas(64) std::array<float, at_once * Channels> woven;
    for (Index i = 0; i < at_once; i += lanes) {
      const auto of = [&](Index channel)
                          HWY_ATTR { return change(LoadU(floats, planes + channel * cells + cell + i), channel); };
      if constexpr (Channels == 1) Store(of(0), floats, &woven[i]);
      if constexpr (Channels == 2) StoreInterleaved2(of(0), of(1), floats, &woven[2 * i]);
      if constexpr (Channels == 3) StoreInterleaved3(of(0), of(1), of(2), floats, &woven[3 * i]);
      if constexpr (Channels == 4) StoreInterleaved4(of(0), of(1), of(2), of(3), floats, &woven[4 * i]);
    }
    for (Index i = 0; i < at_once * Channels; i += lanes)
      Stream(Load(floats, &woven[i]), floats, to + cell * Channels + i);
  }
  hwy::FlushStream();
  return cell;
}

template <Index Channels>
void interleave_as_they_are(const float* planes, Index cells, float* to) {
  const Index done =
      weave_past_the_cache<Channels>(planes, cells, to, [](auto values, Index /*channel*/) HWY_ATTR { return values; });
  weave(planes + done, cells, cells - done, Channels, to + done * Channels);
}

void interleave_planes(const float* planes, Index cells, Index channels, float* to) {
  switch (channels) {
    case 2: interleave_as_they_are<2>(planes, cells, to); break;
    case 3: interleave_as_they_are<3>(planes, cells, to); break;
    case 4: interleave_as_they_are<4>(planes, cells, to); break;
    default: weave(planes, cells, cells, channels, to);
  }
}

/// Computes just what `normalize_in_float` does.
template <Index Channels>
bool interleave_normalized(const float* planes, Index cells, const double* offsets, const double* gains, float* to) {
  constexpr hn::ScalableTag<float> floats;
  std::array<float, Channels> high;
  std::array<float, Channels> low;
  std::array<float, Channels> gain;
  for (Index c = 0; c < Channels; ++c) {
    high[c] = static_cast<float>(offsets[c]);
    low[c] = static_cast<float>(offsets[c] - high[c]);
    gain[c] = static_cast<float>(gains[c]);
    if (!std::isnormal(gain[c])) return false;
  }
  auto faults = Zero(floats);  // Zero times infinity or NaN is NaN.
  const Index done = weave_past_the_cache<Channels>(planes, cells, to, [&](auto values, Index c) HWY_ATTR {
    const auto result = Mul(Sub(Sub(values, Set(floats, high[c])), Set(floats, low[c])), Set(floats, gain[c]));
    faults = Or(faults, Mul(result, Zero(floats)));
    return result;
  });
  std::uint32_t carries = 0;
  for (Index i = done * Channels; i < cells * Channels; ++i) {
    const Index c = i % Channels;
    to[i] = (planes[c * cells + i / Channels] - high[c] - low[c]) * gain[c];
    carries |= carry(to[i]);
  }
  return carries >> 31U == 0 && AllFalse(floats, IsNaN(faults));
}

bool normalize_and_weave(const float* planes, Index cells, Index channels, const double* offsets, const double* gains,
                         float* to) {
  constexpr std::array for_channels{interleave_normalized<1>, interleave_normalized<2>, interleave_normalized<3>,
                                    interleave_normalized<4>};
  return for_channels.at(channels - 1)(planes, cells, offsets, gains, to);
}

}  // namespace
}  // namespace whorl::io::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::io {

HWY_EXPORT(normalize_floats);
HWY_EXPORT(normalize_doubles);
HWY_EXPORT(interleave_planes);
HWY_EXPORT(normalize_and_weave);

bool detail::normalize_row(const float* from, Index step, Index count, double offset, double gain, float* to) {
  return HWY_DYNAMIC_DISPATCH(normalize_floats)(from, step, count, offset, gain, to);
}

bool detail::normalize_row(const double* from, Index step, Index count, double offset, double gain, float* to) {
  return HWY_DYNAMIC_DISPATCH(normalize_doubles)(from, step, count, offset, gain, to);
}

void detail::interleave(const float* planes, Index cells, Index channels, float* to) {
  HWY_DYNAMIC_DISPATCH(interleave_planes)(planes, cells, channels, to);
}

bool detail::normalize_and_interleave(const float* planes, Index cells, std::span<const double> offsets,
                                      std::span<const double> gains, float* to) {
  return HWY_DYNAMIC_DISPATCH(normalize_and_weave)(planes, cells, std::ssize(offsets), offsets.data(), gains.data(),
                                                   to);
}

}  // namespace whorl::io
#endif
