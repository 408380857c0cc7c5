// Up-sampling by integer factors, which the shapes imply.
#pragma once

#include <whorl/core/shard.h>
#include <whorl/kernels/table.h>

namespace whorl::kernels::upsample {

enum class Method : std::uint8_t {
  nearest,
  linear,          ///< Between cell centres: PyTorch's align_corners=False.
  linear_corners,  ///< The first and last cells keep their values: align_corners=True.
};

/// Locates x and y in their whole fields, when they are only one rank's parts along an axis. x holds exactly the cells
/// that y reads.
struct Cutout {
  int axis = -1;     ///< The axis that is split, or -1 for none.
  Index inputs = 0;  ///< The length of the whole input along that axis.
  Index outputs = 0;
  Index first_input = 0;
  Range held_outputs;
};

struct Forward {
  static constexpr std::string_view name = "upsample.forward";
  Method method = Method::nearest;
  View x;
  Output y;
  Cutout cutout;

  auto operands() { return std::tie(x, y); }
  constexpr const View& subject() const { return x; }
};

struct Backward {
  static constexpr std::string_view name = "upsample.backward";
  Method method = Method::nearest;
  View dy;
  Output dx;
  Cutout cutout;

  auto operands() { return std::tie(dy, dx); }
  constexpr const View& subject() const { return dy; }
};

}  // namespace whorl::kernels::upsample
