// Up-sampling by whole factors, which the shapes imply.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::upsample {

enum class Method : std::uint8_t {
  nearest,
  linear,          ///< Between cell centres: PyTorch's align_corners=False.
  linear_corners,  ///< The first and last cells keep their values: align_corners=True.
};

struct Forward {
  static constexpr std::string_view name = "upsample.forward";
  Method method = Method::nearest;
  View x;
  Output y;

  auto operands() { return std::tie(x, y); }
  constexpr const View& subject() const { return x; }
};

struct Backward {
  static constexpr std::string_view name = "upsample.backward";
  Method method = Method::nearest;
  View dy;
  Output dx;

  auto operands() { return std::tie(dy, dx); }
  constexpr const View& subject() const { return dy; }
};

}  // namespace whorl::kernels::upsample
