// What follows the product of gather.cu, in a lane's registers: `Width` neighbouring channels of a few cells.
#pragma once

#include <whorl/kernels/conv/tensor_core/tiling.cuh>

namespace whorl::kernels::tensor_core {

struct Epilogue {
  fused::Ending ending;
  fused::Stage gate;  ///< Backward: the stage through whose activation the result goes back. Otherwise without an x.
  Output out;

  /// What is read beside each result.
  constexpr const View& companion() const { return gate.x.present() ? gate.x : ending.residual; }
};

/// Unless `Packed`, the channels do not divide by `Width`, and values move one by one.
template <int Width, bool Packed>
class Lane {
 public:
  using A = Access<Bfloat16, Width>;
  using Values = A::Values;
  using Raw = Words<std::uint32_t, Width / 2>;

  /// Cells by their numbers, and negative where there is none to write.
  using Cells = std::array<int, 4>;

  __device__ Lane(const Epilogue& epilogue, int channel)
      : channel_(channel), count_(static_cast<int>(epilogue.out.shape.c) - channel) {}

  __device__ bool has_channels() const { return count_ > 0; }

  /// Asked for before the product, which hides the wait.
  __device__ std::array<Raw, 4> fetch(const Epilogue& epilogue, const Cells& cells) const {
    std::array<Raw, 4> companions{};
    if (!epilogue.companion().present()) return companions;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (cells[i] >= 0) companions[i] = load(epilogue.companion(), cells[i]);
    }
    return companions;
  }

  /// Ends or gates the results, stores them and adds them to the sums.
  template <class Result>
  __device__ void write(const Epilogue& epilogue, const Cells& cells, const std::array<Raw, 4>& companions,
                        const Result& result) {
    const auto for_each_cell = [&](const auto& finish) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (cells[i] >= 0) put(epilogue.out, cells[i], finish(result(i), A::unpacked(companions[i])));
      }
    };
    if (const fused::Stage& gate = epilogue.gate; gate.silu) {
      for_each_cell([](const Values& dy, const Values& x) {
        return A::each([&](int k) { return dy[k] * activation::quick_silu_derivative(x[k]); });
      });
    } else if (gate.x.present()) {
      const fused::Affine<A> affine(gate, [&](const float* values) { return parameters(values); });
      const Values mean = parameters(gate.statistics.as());
      for_each_cell([&](const Values& dy, const Values& x) {
        const Values dz = affine.pass_back(x, dy, gate.slope);
        norm::add_gradient_terms<A>(sums, dz, x, mean);
        return dz;
      });
    } else {
      const Values bias = parameters(epilogue.ending.bias.as());
      for_each_cell([&](const Values& product, const Values& residual) {
        const Values y = A::rounded(A::each(
            [&](int k) { return fused::leaky(product[k] + residual[k] + bias[k], epilogue.ending.function.slope); }));
        norm::add_powers<A>(sums, y);
        return y;
      });
    }
  }

  Sums<A, 2> sums{};

 private:
  /// This lane's share of one float a channel, or zeros if there are none.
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
  int count_;  ///< Of the channels from there on.
};

}  // namespace whorl::kernels::tensor_core
