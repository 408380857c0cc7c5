#include <whorl/codec/learned/exact_matrix.h>
#include <whorl/tests/codec/examples.h>

#include <random>

namespace whorl::codec {
namespace {

/// Returns how many of the products differ from those in 64-bit integers.
std::uint64_t wrong_products(Index rows, Index columns, int largest_weight, int largest_value, bool is_random) {
  std::mt19937 engine(rows);
  const auto draw = [&](int largest) {
    return is_random ? std::uniform_int_distribution(-largest, largest)(engine) : largest;
  };
  constexpr Index count = 19;
  std::vector<std::int32_t> weights(rows * columns);
  std::vector<double> vectors(count * rows);
  std::ranges::generate(weights, [&] { return draw(largest_weight); });
  std::ranges::generate(vectors, [&] { return draw(largest_value); });
  std::vector<double> products(count * columns);
  exact::Matrix(weights, rows).multiply(vectors, 0x1p24, [&](const exact::Matrix::Part& part) {
    part.add_to(&products[part.vector * columns], 0, columns);
  });
  std::uint64_t wrong = 0;
  for (Index i = 0; i < count * columns; ++i) {
    Index sum = 0;
    for (Index k = 0; k < rows; ++k)
      sum += static_cast<Index>(vectors[i / columns * rows + k]) * weights[k * columns + i % columns];
    wrong += static_cast<double>(sum) == products[i] ? 0 : 1;
  }
  return wrong;
}

// Equal entries give the largest sums that their norms allow.
TEST(ExactMatrix, MultipliesExactlyWhateverTheSizesOfTheNumbers) {
  const auto wrong_in_all = [] {
    std::uint64_t wrong = 0;
    for (const Index rows : {1, 2, 37}) {
      for (const int weight : {0, 1, 1770, 32767, 32768, 1 << 20}) {
        for (const int value : {1, 1770, 16384, 32767, 32768, 1 << 24}) {
          for (const bool is_random : {false, true}) wrong += wrong_products(rows, 35, weight, value, is_random);
        }
      }
    }
    return wrong;
  };
  expect_on_each_instruction_set(wrong_in_all, 0U);
}

}  // namespace
}  // namespace whorl::codec
