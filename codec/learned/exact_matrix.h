// Exact products with a matrix of integers. They use the processor's 16-bit multiplications, which are four times as
// fast as those of doubles. Numbers that are too large for that are split into parts.
#pragma once

#include <whorl/core/shape.h>

#include <functional>
#include <span>
#include <vector>

namespace whorl::codec::exact {

class Matrix {
 public:
  /// A share of the product of one vector with the matrix: `scale` times the `values`, one for each column.
  struct Part {
    Index vector;
    double scale;
    const std::int32_t* values;

    /// Adds `count` of the scaled values to `sums`.
    void add_to(double* sums, Index first, Index count) const;
  };

  Matrix() = default;
  /// The `entries` are row-major.
  Matrix(std::span<const std::int32_t> entries, Index rows);

  /// Multiplies each of some vectors, which follow one another in memory, by the matrix. Their entries are whole
  /// numbers, and are first clamped to `largest`. A vector of zeros has no parts.
  void multiply(std::span<const double> vectors, double largest, const std::function<void(const Part&)>& take) const;

 private:
  bool fits(std::span<const std::int32_t> vector) const;

  Index rows_ = 0;
  Index columns_ = 0;                // padded
  std::vector<Index> repeated_;      // rows that need another row, since their entries exceed 16 bits
  std::vector<std::int16_t> pairs_;  // in panels of columns, with two rows interleaved
  double largest_square_ = 0;        // of the norm of a column
  int digit_bits_ = 15;              // a vector of such digits cannot overflow a sum
};

}  // namespace whorl::codec::exact
