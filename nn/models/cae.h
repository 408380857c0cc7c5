#pragma once

#include <whorl/nn/models/models.h>
#include <whorl/nn/ops/conv.h>

namespace whorl::nn {

/// Chooses the stages.
void design_cae(Architecture& architecture, const Extent& field, const DesignGoals& goals);

/// How one stage of "cae" is laid out. A dense stage sees its whole input as the channels of one cell.
struct StageLayout {
  StageLayout(const Architecture& architecture, std::size_t index);

  Stage stage;
  bool is_dense;
  Shape patch;             ///< The input that one output cell stands for.
  Index inputs;            ///< Channels, as the convolutions see them.
  ConvOptions patches;     ///< Twice the stride, so that they overlap their neighbours by half.
  ConvOptions neighbours;  ///< Three cells along each axis, without a stride.
};

}  // namespace whorl::nn
