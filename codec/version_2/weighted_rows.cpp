#include <whorl/codec/version_2/weighted_rows.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/codec/version_2/weighted_rows.cpp"
#include <hwy/foreach_target.h>
// It must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::codec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<double, 8>;
using Vector = hn::Vec<Tag>;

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

HWY_EXPORT(weigh_runs);

void weigh_rows(std::span<const double* const> rows, std::span<const double> weights, std::span<double> sums) {
  HWY_DYNAMIC_DISPATCH(weigh_runs)(rows.data(), weights.data(), std::ssize(rows), sums.data(), std::ssize(sums));
}

}  // namespace whorl::codec
#endif
