#include <whorl/core/check.h>
#include <whorl/kernels/arithmetic/op.h>
#include <whorl/kernels/pool/op.h>
#include <whorl/kernels/sum/op.h>
#include <whorl/kernels/tuning/benchmark.h>

#include <algorithm>
#include <cmath>

namespace whorl::kernels {
namespace {

/// Returns sums of squares for each channel and each x, so that an error at one edge is not averaged away.
std::vector<float> energies(const Tensor& tensor) {
  const Index columns = tensor.shape().w * tensor.shape().c;
  const Tensor sums = tensor.wide_sibling({.c = columns});
  run(sum::Channels{.x = tensor.alias({.w = tensor.size() / columns, .c = columns}), .squared = true, .sums = sums});
  return sums.values();
}

/// One wrong tile would vanish among millions of values, so the worst error counts as if every value had a fifth of it.
void count_the_worst(const Tensor& differences, std::vector<float>& errors) {
  const Shape& shape = differences.shape();
  const Tensor worst = differences.sibling(shape.with_space({shape.d, 1, shape.w}));
  run(arithmetic::Combine{
      .operation = arithmetic::Operation::multiply, .a = differences, .b = differences, .y = differences});
  run(pool::Max{.window = {1, shape.h, 1}, .x = differences, .y = worst});
  const std::vector<float> squares = worst.values();
  const float weight = static_cast<float>(shape.n * shape.d * shape.h) / 25;
  for (std::size_t i = 0; i < squares.size(); ++i) {
    float& error = errors[i % errors.size()];
    error = std::max(error, weight * squares[i]);
  }
}

/// Returns the largest error, relative to the expected value or to a typical value. Overwrites `actual`.
double relative_error(const Tensor& actual, const Tensor& expected) {
  std::vector<float> sizes;
  std::vector<float> errors;
  if (actual.dtype() == DType::float64) {  // a few sums
    sizes = expected.values();
    errors = actual.values();
    std::ranges::transform(errors, sizes, errors.begin(), [](float a, float b) { return (a - b) * (a - b); });
    for (float& size : sizes) size *= size;
  } else {
    run(arithmetic::Scale{.x = expected, .factor = -1, .y = {actual.view(), /*accumulate=*/true}});
    sizes = energies(expected);
    errors = energies(actual);
    count_the_worst(actual, errors);
  }
  std::vector<float> sorted = sizes;
  std::ranges::sort(sorted);
  const float typical = std::max({sorted[sorted.size() / 2], 1e-4F * sorted[sorted.size() * 9 / 10], 1e-20F});
  double largest = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (std::isnan(errors[i])) return errors[i];
    largest = std::max<double>(largest, errors[i] / std::max(sizes[i], typical));
  }
  return std::sqrt(largest);
}

double tolerance_for(const Call& call) {
  if (call.subject.dtype == DType::bfloat16) return 5e-2;
  return call.signature.settings(call.args).rounds ? 2e-2 : 1e-3;
}

}  // namespace

Benchmark::Benchmark(const Table& table, const Call& call, Table::Row& baseline)
    : table_(table), synthetic_(call), tolerance_(tolerance_for(call)) {
  for (const Tensor& output : synthetic_.outputs())
    results_.push_back({.actual = output, .expected = output.sibling(output.shape())});
  run_on_fresh_outputs(baseline);
  for (const auto& [actual, expected] : results_) copy(expected, actual, actual.device().stream());
}

void Benchmark::run_on_fresh_outputs(Table::Row& row) const {
  for (const Result& result : results_) fill_with_noise(result.actual, 0);
  table_.run(row, synthetic_.call());
}

std::string Benchmark::check_against_baseline(Table::Row& row) const {
  try {
    run_on_fresh_outputs(row);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    return fmt::format("it failed ({})", error.what());
  }
  for (const auto& [actual, expected] : results_) {
    const double error = relative_error(actual, expected);
    if (!(error <= tolerance_)) return fmt::format("it differs from the simplest one by {:.2g}", error);
  }
  return {};
}

double Benchmark::seconds_of(Table::Row& row, double to_beat) const {
  const Device device = synthetic_.call().subject.device;
  Event start(device, true);
  Event end(device, true);
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 3 && (round == 0 || best < 2 * to_beat); ++round) {
    table_.run(row, synthetic_.call());  // keeps the device busy while the timed run is enqueued
    start.record(device.stream());
    table_.run(row, synthetic_.call());
    end.record(device.stream());
    best = std::min(best, end.seconds_since(start));
  }
  return best;
}

}  // namespace whorl::kernels
