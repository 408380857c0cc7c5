// A Stage as a source of rows and an Epilogue as a sink, on the CPU. Either a convolution or cpu::copy_rows connects a
// source to a sink.
#pragma once

#include <whorl/kernels/cpu/rows.h>
#include <whorl/kernels/fused/op.h>

#include <memory>

namespace whorl::kernels::fused {

/// Returns a source of a stage's result. The stage must not pool.
std::unique_ptr<cpu::Source> stage_source(const Stage& stage);
std::unique_ptr<cpu::Source> stage_source(const Input& input);

inline std::unique_ptr<cpu::Source> field_source(const View& field) { return stage_source(Stage{.x = field}); }

/// Returns a source of the gradient at the norm's output, for a stage that up-samples. `dy` is the gradient of the
/// stage's result.
std::unique_ptr<cpu::Source> upsampling_gradient(const Stage& stage, const View& dy);

/// Returns a sink that applies the epilogue, stores y, and accumulates the moments of y.
std::unique_ptr<cpu::Sink> epilogue_sink(const Epilogue& epilogue, const Output& y, const Output& sums);

inline std::unique_ptr<cpu::Sink> field_sink(const Output& field) { return epilogue_sink({}, field, {}); }

/// Returns a sink that applies the derivative of a stage's activation, stores dz, and accumulates the norm's gradient
/// moments. The stage must not resize.
std::unique_ptr<cpu::Sink> backward_sink(const Stage& stage, const Output& dz, const Output& sums);

}  // namespace whorl::kernels::fused
