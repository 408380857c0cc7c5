// One value of a sequence of noise.
#pragma once

#include <whorl/kernels/elementwise/functions.h>
#include <whorl/kernels/noise/op.h>

namespace whorl::kernels::noise {

template <class T>
WHORL_HOST_DEVICE T value_at(const Draw& args, Index place) {
  const std::array<std::uint32_t, 4> bits = args.column_at(place);
  const Index row = place / Draw::columns % 4;
  const T even = to_uniform(row < 2 ? bits[0] : bits[2]);
  const T odd = to_uniform(row < 2 ? bits[1] : bits[3]);
  if (args.kind == Kind::normal)
    return std::sqrt(-2 * std::log(even)) * elementwise::sine(T(2 * std::numbers::pi) * odd, row % 2 == 0 ? 1 : 0);
  const T uniform = row % 2 == 0 ? even : odd;
  return args.kind == Kind::uniform ? uniform : T(uniform < args.probability);
}

}  // namespace whorl::kernels::noise
