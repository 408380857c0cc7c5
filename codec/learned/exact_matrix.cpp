#include <whorl/codec/learned/exact_matrix.h>
#include <whorl/core/check.h>

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/codec/learned/exact_matrix.cpp"
#include <hwy/foreach_target.h>
// It must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::codec::exact::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr Index tile_rows = 4;
constexpr Index panel_columns = 32;

/// c = a b, where b is in panels. `a` has a multiple of `tile_rows` rows.
void multiply_pairs(const std::int16_t* a, const std::int16_t* b, std::int32_t* c, Index rows, Index depth,
                    Index columns) {
#if HWY_TARGET == HWY_SCALAR
  std::fill_n(c, rows * columns, 0);
  for (Index i = 0; i < rows * columns; ++i) {
    const std::int16_t* const panel = b + i % columns / panel_columns * panel_columns * depth;
    for (Index k = 0; k < depth; ++k)
      c[i] += a[i / columns * depth + k] * panel[(k / 2 * panel_columns + i % panel_columns) * 2 + k % 2];
  }
#else
  const hn::CappedTag<std::int32_t, panel_columns / 2> wide;
  const hn::Repartition<std::int16_t, decltype(wide)> narrow;
  const auto lanes = static_cast<Index>(hn::Lanes(wide));
  for (Index column = 0; column < columns; column += 2 * lanes) {
    const std::int16_t* const panel = b + column / panel_columns * panel_columns * depth + column % panel_columns * 2;
    for (Index row = 0; row < rows; row += tile_rows) {
      // Some processors keep half of each sum in a second vector.
      hn::Vec<decltype(wide)> sums[2 * tile_rows][2];
      for (auto& sum : sums) sum[0] = sum[1] = hn::Zero(wide);
      for (Index k = 0; k < depth; k += 2) {
        HWY_UNROLL(8)
        for (Index i = 0; i < 2 * tile_rows; ++i) {
          std::int32_t pair = 0;
          hwy::CopyBytes<sizeof pair>(a + (row + i / 2) * depth + k, &pair);
          const auto weights = hn::LoadU(narrow, panel + k * panel_columns + i % 2 * 2 * lanes);
          sums[i][0] = hn::ReorderWidenMulAccumulate(wide, hn::BitCast(narrow, hn::Set(wide, pair)), weights,
                                                     sums[i][0], sums[i][1]);
        }
      }
      HWY_UNROLL(8)
      for (Index i = 0; i < 2 * tile_rows; ++i)
        hn::StoreU(hn::RearrangeToOddPlusEven(sums[i][0], sums[i][1]), wide,
                   c + (row + i / 2) * columns + column + i % 2 * lanes);
    }
  }
#endif
}

void add_scaled(const std::int32_t* values, double scale, double* sums, Index count) {
  const hn::CappedTag<double, 4> tag;
  const hn::Rebind<std::int32_t, decltype(tag)> narrow;
  const auto lanes = static_cast<Index>(hn::Lanes(tag));
  Index i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto wide = hn::PromoteTo(tag, hn::LoadU(narrow, values + i));
    hn::StoreU(hn::MulAdd(hn::Set(tag, scale), wide, hn::LoadU(tag, sums + i)), tag, sums + i);
  }
  for (; i < count; ++i) sums[i] += scale * values[i];
}

}  // namespace
}  // namespace whorl::codec::exact::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::codec::exact {
namespace {

using HWY_NAMESPACE::panel_columns;
using HWY_NAMESPACE::tile_rows;

constexpr std::int32_t largest_short = INT16_MAX;
constexpr double largest_sum = 0.999 * INT32_MAX;

}  // namespace

HWY_EXPORT(multiply_pairs);
HWY_EXPORT(add_scaled);

void Matrix::Part::add_to(double* sums, Index first, Index count) const {
  HWY_DYNAMIC_DISPATCH(add_scaled)(values + first, scale, sums, count);
}

Matrix::Matrix(std::span<const std::int32_t> entries, Index rows) : rows_(rows) {
  const Index columns = std::ssize(entries) / rows;
  columns_ = round_up(columns, panel_columns);
  std::vector<std::int32_t> rest(entries.begin(), entries.end());
  for (Index row = 0; row < rows; ++row) {
    const auto [least, most] = std::ranges::minmax(entries.subspan(row * columns, columns));
    repeated_.insert(repeated_.end(), std::max(std::max(most, -least) - 1, 0) / largest_short, row);
  }
  const Index depth = round_up(rows + std::ssize(repeated_), 2);
  pairs_.resize(depth * columns_);
  std::vector<double> squares(columns);
  std::vector<Index> sizes(columns);
  for (Index k = 0; k < rows + std::ssize(repeated_); ++k) {
    for (Index column = 0; column < columns; ++column) {
      std::int32_t& entry = rest[(k < rows ? k : repeated_[k - rows]) * columns + column];
      const std::int32_t part = std::clamp(entry, -largest_short, largest_short);
      entry -= part;
      const Index panel = column / panel_columns * panel_columns * depth;
      pairs_[panel + (k / 2 * panel_columns + column % panel_columns) * 2 + k % 2] = static_cast<std::int16_t>(part);
      squares[column] += part * part;
      sizes[column] += std::abs(part);
    }
  }
  largest_square_ = std::ranges::max(squares);
  digit_bits_ =
      std::min(15, 32 - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::ranges::max(sizes)))));
  require(digit_bits_ > 1, "The model's weights are too large to decode with. Its training has diverged.");
}

// No sum exceeds the product of the two norms.
bool Matrix::fits(std::span<const std::int32_t> vector) const {
  std::int32_t largest = 0;
  std::int64_t square = 0;
  for (const std::int32_t entry : vector) largest = std::max(largest, std::abs(entry));
  if (largest > largest_short) return false;
  for (const std::int32_t entry : vector) square += static_cast<std::int32_t>(entry * entry);
  return largest <= 1 << (digit_bits_ - 1) || static_cast<double>(square) * largest_square_ < largest_sum * largest_sum;
}

void Matrix::multiply(std::span<const double> vectors, double largest,
                      const std::function<void(const Part&)>& take) const {
  constexpr Index batch = 4 * tile_rows;
  const Index depth = std::ssize(pairs_) / columns_;
  std::vector<std::int16_t> digits(batch * depth);
  const auto products = std::make_unique_for_overwrite<std::int32_t[]>(batch * columns_);
  std::vector<Part> parts;
  const auto finish_batch = [&] {
    HWY_DYNAMIC_DISPATCH(multiply_pairs)
    (digits.data(), pairs_.data(), products.get(), round_up(std::ssize(parts), tile_rows), depth, columns_);
    std::ranges::for_each(parts, std::cref(take));
    parts.clear();
  };

  std::vector<std::int32_t> rest(depth);
  for (Index vector = 0; vector * rows_ < std::ssize(vectors); ++vector) {
    std::ranges::transform(vectors.subspan(vector * rows_, rows_), rest.begin(), [largest](double entry) {
      return static_cast<std::int32_t>(std::min(std::max(-largest, entry), largest));
    });
    std::ranges::transform(repeated_, rest.begin() + rows_, [&](Index row) { return rest[row]; });
    for (double scale = 1; std::ranges::any_of(rest, std::identity()); scale *= 1 << digit_bits_) {
      std::int16_t* const own = &digits[parts.size() * depth];
      // What does not fit gives up its lowest digit, which may be negative.
      const int spare_bits = fits(rest) ? 0 : 32 - digit_bits_;
      for (Index k = 0; k < depth; ++k) {
        const std::int32_t digit = rest[k] << spare_bits >> spare_bits;
        own[k] = static_cast<std::int16_t>(digit);
        rest[k] = (rest[k] - digit) >> digit_bits_;
      }
      parts.push_back({.vector = vector, .scale = scale, .values = &products[parts.size() * columns_]});
      if (std::ssize(parts) == batch) finish_batch();
      if (spare_bits == 0) break;
    }
  }
  finish_batch();
}

}  // namespace whorl::codec::exact
#endif
