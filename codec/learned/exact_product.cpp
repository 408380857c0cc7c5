#include <whorl/codec/learned/exact_product.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/codec/learned/exact_product.cpp"
#include <hwy/foreach_target.h>
// It must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::codec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<double, product_columns / 2>;
using Vector = hn::Vec<Tag>;

void multiply_blocks(const double* a, const double* b, double* c, Index rows, Index depth, Index columns) {
  const Tag tag;
  const auto lanes = static_cast<Index>(hn::Lanes(tag));
  for (Index column = 0; column < columns; column += 2 * lanes) {
    const double* const panel = b + place_in_panels(0, column, depth);
    for (Index row = 0; row < rows; row += product_rows) {
      // Named one by one, since a vector of no fixed size cannot be in an array.
      // NOLINTBEGIN(readability-isolate-declaration)
      Vector left0 = hn::Zero(tag), left1 = left0, left2 = left0, left3 = left0;
      Vector right0 = left0, right1 = left0, right2 = left0, right3 = left0;
      // NOLINTEND(readability-isolate-declaration)
      for (Index k = 0; k < depth; ++k) {
        const Vector b_left = hn::LoadU(tag, panel + k * product_columns);
        const Vector b_right = hn::LoadU(tag, panel + k * product_columns + lanes);
        const auto add = [&](Index i, Vector& left, Vector& right) HWY_ATTR {
          const Vector factor = hn::Set(tag, a[(row + i) * depth + k]);
          left = hn::MulAdd(factor, b_left, left);
          right = hn::MulAdd(factor, b_right, right);
        };
        add(0, left0, right0);
        add(1, left1, right1);
        add(2, left2, right2);
        add(3, left3, right3);
      }
      const auto store = [&](Index i, Vector left, Vector right) HWY_ATTR {
        hn::StoreU(left, tag, c + (row + i) * columns + column);
        hn::StoreU(right, tag, c + (row + i) * columns + column + lanes);
      };
      store(0, left0, right0);
      store(1, left1, right1);
      store(2, left2, right2);
      store(3, left3, right3);
    }
  }
}

void weigh_runs(const double* const* rows, const double* weights, Index count, double* sums, Index length) {
  const Tag tag;
  const auto lanes = static_cast<Index>(hn::Lanes(tag));
  Index x = 0;
  for (; x + 2 * lanes <= length; x += 2 * lanes) {
    Vector left = hn::Zero(tag);
    Vector right = left;
    for (Index i = 0; i < count; ++i) {
      left = hn::MulAdd(hn::Set(tag, weights[i]), hn::LoadU(tag, rows[i] + x), left);
      right = hn::MulAdd(hn::Set(tag, weights[i]), hn::LoadU(tag, rows[i] + x + lanes), right);
    }
    hn::StoreU(left, tag, sums + x);
    hn::StoreU(right, tag, sums + x + lanes);
  }
  for (; x < length; ++x) {
    double sum = 0;
    for (Index i = 0; i < count; ++i) sum += weights[i] * rows[i][x];
    sums[x] = sum;
  }
}

}  // namespace
}  // namespace whorl::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::codec {

HWY_EXPORT(multiply_blocks);
HWY_EXPORT(weigh_runs);

void multiply(const double* a, const double* b, double* c, Index rows, Index depth, Index columns) {
  HWY_DYNAMIC_DISPATCH(multiply_blocks)(a, b, c, rows, depth, columns);
}

void weigh_rows(std::span<const double* const> rows, std::span<const double> weights, std::span<double> sums) {
  HWY_DYNAMIC_DISPATCH(weigh_runs)(rows.data(), weights.data(), std::ssize(rows), sums.data(), std::ssize(sums));
}

}  // namespace whorl::codec
#endif
