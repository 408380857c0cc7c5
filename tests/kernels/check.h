// Compares a case's results and gradients with the reference kernels and with finite differences.
#pragma once

#include <gtest/gtest.h>
#include <whorl/tests/kernels/cases.h>

#include <span>

namespace whorl::test {

using Values = std::vector<double>;

/// Succeeds if every error is within `tolerance` times the largest expected value. A NaN always fails.
testing::AssertionResult all_close(std::span<const double> actual, std::span<const double> expected, double tolerance);

/// A case, with the results that the reference kernels and finite differences give for it.
class Expectation {
 public:
  /// For bfloat16, the inputs are rounded first. They then have too many ties for finite differences.
  explicit Expectation(Case of, DType dtype = DType::float32);

  const std::string& name() const { return case_.name; }

  /// Runs the case with whichever variants are chosen now, on memory that starts as NaN.
  testing::AssertionResult is_met(Device device) const { return is_met(device, dtype_); }
  testing::AssertionResult is_met(Device device, DType dtype) const;

 private:
  struct Outcome {
    Values result;
    std::vector<Values> gradients;
    std::vector<Values> gradients_added_twice;
  };

  Outcome run(Device device, DType dtype) const;
  double slope_along_direction(std::size_t input) const;

  Case case_;
  DType dtype_;
  std::vector<Values> inputs_;
  Outcome reference_;
  Values slopes_;
};

}  // namespace whorl::test
