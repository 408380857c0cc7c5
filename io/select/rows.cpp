// Plain loops without branches, of which the compiler makes vectors for each of Highway's instruction sets.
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
bool normalize_in_float(const float* HWY_RESTRICT from, Index count, double offset, float gain,
                        float* HWY_RESTRICT to) {
  const auto high = static_cast<float>(offset);
  const auto low = static_cast<float>(offset - high);
  std::uint32_t carries = 0;
  for (Index x = 0; x < count; ++x) {
    to[x] = (from[x] - high - low) * gain;
    carries |= carry(to[x]);
  }
  return carries >> 31U == 0;
}

bool normalize_floats(const float* from, Index step, Index count, double offset, double gain, float* to) {
  const bool suits_float = step == 1 && std::isnormal(static_cast<float>(gain));
  return suits_float ? normalize_in_float(from, count, offset, static_cast<float>(gain), to)
                     : normalize(from, step, count, offset, gain, to);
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

/// A batch is not used until the next step, so non-temporal stores write it, which saves fetching what they overwrite.
template <Index Channels>
void weave_past_the_cache(const float* planes, Index cells, float* to) {
  constexpr hwy::HWY_NAMESPACE::ScalableTag<float> floats;
  constexpr Index at_once = 64;
  Index cell = 0;
  for (; cell + at_once <= cells && reinterpret_cast<std::uintptr_t>(to) % 64 == 0;
       cell += at_once, to += at_once * Channels) {
    alignas(64) std::array<float, at_once * Channels> woven;
    weave(planes + cell, cells, at_once, Channels, woven.data());
    for (std::size_t i = 0; i < woven.size(); i += Lanes(floats)) Stream(Load(floats, &woven[i]), floats, to + i);
  }
  hwy::FlushStream();
  weave(planes + cell, cells, cells - cell, Channels, to);
}

void interleave_planes(const float* planes, Index cells, Index channels, float* to) {
  switch (channels) {
    case 2: weave_past_the_cache<2>(planes, cells, to); break;
    case 3: weave_past_the_cache<3>(planes, cells, to); break;
    case 4: weave_past_the_cache<4>(planes, cells, to); break;
    default: weave(planes, cells, cells, channels, to);
  }
}

}  // namespace
}  // namespace whorl::io::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::io {

HWY_EXPORT(normalize_floats);
HWY_EXPORT(normalize_doubles);
HWY_EXPORT(interleave_planes);

bool detail::normalize_row(const float* from, Index step, Index count, double offset, double gain, float* to) {
  return HWY_DYNAMIC_DISPATCH(normalize_floats)(from, step, count, offset, gain, to);
}

bool detail::normalize_row(const double* from, Index step, Index count, double offset, double gain, float* to) {
  return HWY_DYNAMIC_DISPATCH(normalize_doubles)(from, step, count, offset, gain, to);
}

void detail::interleave(const float* planes, Index cells, Index channels, float* to) {
  HWY_DYNAMIC_DISPATCH(interleave_planes)(planes, cells, channels, to);
}

}  // namespace whorl::io
#endif
