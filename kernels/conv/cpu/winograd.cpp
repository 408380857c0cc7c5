#include <whorl/kernels/conv/cpu/toom_cook.h>
#include <whorl/kernels/conv/cpu/winograd.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/conv/cpu/winograd.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

using implicit_gemm::Lines;
using implicit_gemm::PointMatrix;
using implicit_gemm::Scheme;

/// A sum of vectors times constants. Once unrolled, factors of 0 and first factors of 1 cost nothing.
struct Combination {
  HWY_INLINE void add(float factor, Vector term) {
    if (factor == 0) return;
    if (started) {
      sum = factor == 1 ? sum + term : hn::MulAdd(splat(factor), term, sum);
    } else {
      sum = factor == 1 ? term : splat(factor) * term;
    }
    started = true;
  }

  Vector sum;
  bool started = false;
};

/// Returns the dot product over every `step`-th column. The sum starts at `last`, where the factors of 1 are.
template <class Row, class Values>
HWY_INLINE Vector dot(const Row& row, const Values& values, int last, int step) {
  Combination result{.sum = hn::Zero(floats)};
  WHORL_UNROLLED
  for (int column = last; column >= 0; column -= step) result.add(row[column], values[column]);
  return result.sum;
}

/// Calls `body(offset in the block, offset in a slab)` for each vector of each Winograd tile.
template <int TileStep, class Body>
HWY_INLINE void for_each_vector(const Lines& lines, const Body& body) {
  const Index last = std::max<Index>(lines.inner - lanes, 0);  // the last vector may overlap the previous one
  for (Index outer = 0, slab = 0; outer < lines.outer; ++outer) {
    Index block = outer * lines.length * lines.inner;
    for (Index tile = 0; tile < lines.winograd_tiles; ++tile, block += TileStep * lines.inner, slab += lines.inner) {
      for (Index i = 0; i < lines.inner; i += lanes) body(block + std::min(i, last), slab + std::min(i, last));
    }
  }
}

// The slabs are for 0, then p and -p of each pair, then infinity.
template <int Points, int Columns, const PointMatrix<Points, Columns>& Matrix, int TileStep>
void transform(const Lines& given, const float* block, float* slabs) {
  const Lines lines = given;
  for_each_vector<TileStep>(lines, [&](Index from, Index to) HWY_ATTR {
    std::array<Vector, Columns> cells;
    WHORL_UNROLLED
    for (int column = 0; column < Columns; ++column)
      cells[column] = hn::LoadU(floats, block + from + column * lines.inner);
    float* slab = slabs + to;
    hn::StoreU(dot(Matrix.at_zero, cells, Columns - 1, 1), floats, slab);
    WHORL_UNROLLED
    for (int pair = 0; pair < Matrix.pairs; ++pair) {
      const Vector even = dot(Matrix.at_pair[pair], cells, (Columns - 1) / 2 * 2, 2);
      const Vector odd = dot(Matrix.at_pair[pair], cells, Columns / 2 * 2 - 1, 2);
      hn::StoreU(even + odd, floats, slab += lines.slab_step);
      hn::StoreU(even - odd, floats, slab += lines.slab_step);
    }
    hn::StoreU(dot(Matrix.at_infinity, cells, Columns - 1, 1), floats, slab + lines.slab_step);
  });
}

template <int Points, int Columns, const PointMatrix<Points, Columns>& Matrix>
void inverse_transform(const Lines& given, const float* slabs, float* block) {
  const Lines lines = given;
  for_each_vector<Columns>(lines, [&](Index to, Index from) HWY_ATTR {
    const float* slab = slabs + from;
    const Vector at_zero = hn::LoadU(floats, slab);
    std::array<std::array<Vector, 2>, Matrix.pairs> even_and_odd;
    WHORL_UNROLLED
    for (int pair = 0; pair < Matrix.pairs; ++pair) {
      const Vector plus = hn::LoadU(floats, slab += lines.slab_step);
      const Vector minus = hn::LoadU(floats, slab += lines.slab_step);
      even_and_odd[pair][0] = plus + minus;
      even_and_odd[pair][1] = plus - minus;
    }
    const Vector at_infinity = hn::LoadU(floats, slab + lines.slab_step);
    WHORL_UNROLLED
    for (int column = 0; column < Columns; ++column) {
      Combination cell{.sum = hn::Zero(floats)};
      cell.add(Matrix.at_zero[column], at_zero);
      cell.add(Matrix.at_infinity[column], at_infinity);
      WHORL_UNROLLED
      for (int pair = 0; pair < Matrix.pairs; ++pair)
        cell.add(Matrix.at_pair[pair][column], even_and_odd[pair][column % 2]);
      hn::StoreU(cell.sum, floats, block + to + column * lines.inner);
    }
  });
}

template <int Outputs, int Taps>
struct Transforms {
  static constexpr int points = Outputs + Taps - 1;
  static constexpr auto input = implicit_gemm::input_matrix<points>();
  static constexpr auto weights = implicit_gemm::power_matrix<points, Taps>(/*divided=*/true);
  static constexpr auto output = implicit_gemm::power_matrix<points, Outputs>(/*divided=*/false);

  static constexpr Scheme scheme(double error_growth) {
    return {.outputs = Outputs,
            .taps = Taps,
            .error_growth = error_growth,
            .transform_input = transform<points, points, input, Outputs>,
            .transform_weights = transform<points, Taps, weights, Taps>,
            .transform_output = transform<points, Outputs, output, Outputs>,
            .inverse_transform_weights = inverse_transform<points, Taps, weights>,
            .inverse_transform_output = inverse_transform<points, Outputs, output>};
  }
};

std::span<const Scheme> all_schemes() {
  static constexpr std::array all{Transforms<3, 2>::scheme(1),   Transforms<2, 3>::scheme(1),
                                  Transforms<4, 3>::scheme(1.7), Transforms<6, 3>::scheme(3.5),
                                  Transforms<2, 5>::scheme(1.4), Transforms<4, 5>::scheme(2.7)};
  return all;
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {

HWY_EXPORT(all_schemes);

std::span<const implicit_gemm::Scheme> implicit_gemm::schemes() { return HWY_DYNAMIC_DISPATCH(all_schemes)(); }

}  // namespace whorl::kernels
#endif
