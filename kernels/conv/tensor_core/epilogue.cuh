// The epilogue of fprop_dgrad.cu, which runs on the accumulators while they are in registers.
#pragma once

#include <whorl/kernels/conv/tensor_core/tiling.cuh>

namespace whorl::kernels::tensor_core {

struct Epilogue {
  /// The bias, residual and activation of a forward pass.
  fused::Epilogue forward;
  /// In a backward pass, the stage whose activation's derivative is applied. In a forward pass, its x is absent.
  fused::Stage backward_stage;
  Output out;

  /// Returns the tensor that is read along with each result: the stage's input, or the residual.
  constexpr const View& side_input() const { return backward_stage.x.present() ? backward_stage.x : forward.residual; }
};

/// One lane's part of the epilogue: `Width` consecutive channels of four cells. `Packed` means that the channel count
/// is a multiple of `Width`, which allows vector loads and stores.
template <int Width, bool Packed>
class LaneEpilogue {
 public:
  using A = Access<Bfloat16, Width>;
  using Values = A::Values;
  using Raw = Words<std::uint32_t, Width / 2>;

  /// The indices of the four cells. A negative index means that there is no cell to write.
  using Cells = std::array<int, 4>;

  __device__ LaneEpilogue(const Epilogue& epilogue, int channel)
      : channel_(channel), count_(static_cast<int>(epilogue.out.shape.c) - channel) {}

  __device__ bool has_channels() const { return count_ > 0; }

  /// Loads the side inputs. Call this before the main loop, which then hides the latency.
  __device__ std::array<Raw, 4> fetch(const Epilogue& epilogue, const Cells& cells) const {
    std::array<Raw, 4> side_inputs{};
    if (!epilogue.side_input().present()) return side_inputs;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (cells[i] >= 0) side_inputs[i] = load(epilogue.side_input(), cells[i]);
    }
    return side_inputs;
  }

  /// Applies the epilogue to the results, stores them, and adds them to the norm's sums.
  template <class Result>
  __device__ void write(const Epilogue& epilogue, const Cells& cells, const std::array<Raw, 4>& side_inputs,
                        const Result& result) {
    const auto for_each_cell = [&](const auto& finish) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (cells[i] >= 0) put(epilogue.out, cells[i], finish(result(i), A::unpacked(side_inputs[i])));
      }
    };
    if (const fused::Stage& backward_stage = epilogue.backward_stage; backward_stage.silu) {
      for_each_cell([](const Values& dy, const Values& x) {
        return A::each([&](int k) { return dy[k] * activation::quick_silu_derivative(x[k]); });
      });
    } else if (backward_stage.x.present()) {
      const fused::Affine<A> affine(backward_stage, [&](const float* values) { return parameters(values); });
      const Values mean = parameters(backward_stage.statistics.as());
      for_each_cell([&](const Values& dy, const Values& x) {
        const Values dz = affine.backprop(x, dy, backward_stage.slope);
        norm::add_gradient_terms<A>(sums, dz, x, mean);
        return dz;
      });
    } else {
      const Values bias = parameters(epilogue.forward.bias.as());
      for_each_cell([&](const Values& product, const Values& residual) {
        const Values y = A::rounded(A::each(
            [&](int k) { return fused::leaky(product[k] + residual[k] + bias[k], epilogue.forward.function.slope); }));
        norm::add_powers<A>(sums, y);
        return y;
      });
    }
  }

  Sums<A, 2> sums{};

 private:
  /// Returns this lane's part of a per-channel array, or zeros if the array is null.
  __device__ Values parameters(const float* values) const {
    if (values == nullptr || !has_channels()) return {};
    if constexpr (Packed) return A::Wide::load(values + channel_);
    return A::each([&](int k) { return k < count_ ? values[channel_ + k] : 0; });
  }

  __device__ Bfloat16* address(const View& view, int cell) const {
    return view.as<Bfloat16>() + first_value_of(cell, view.shape) + channel_;
  }

  __device__ Raw load(const View& view, int cell) const {
    const Bfloat16* from = address(view, cell);
    if constexpr (Packed) return *reinterpret_cast<const Raw*>(from);
    Raw raw{};
#pragma unroll
    for (int k = 0; k < Width; ++k) {
      if (k < count_) raw.at[k / 2] |= std::uint32_t{from[k].bits} << (k % 2 * 16U);
    }
    return raw;
  }

  __device__ void put(const Output& out, int cell, Values values) const {
    if (out.accumulate) A::add(values, A::unpacked(load(out, cell)));
    Bfloat16* to = address(out, cell);
    if constexpr (Packed) {
      A::store(to, values);
    } else {
#pragma unroll
      for (int k = 0; k < Width; ++k) {
        if (k < count_) Access<Bfloat16, 1>::store(to + k, {values[k]});
      }
    }
  }

  int channel_;
  int count_;  ///< The number of channels from `channel_` to the last.
};

}  // namespace whorl::kernels::tensor_core
