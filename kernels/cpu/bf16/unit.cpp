#include <whorl/core/standard_streams.h>
#include <whorl/kernels/cpu/bf16/unit.h>

#include <array>
#include <atomic>
#include <vector>

namespace whorl::kernels::bf16 {
namespace {

std::atomic<const Unit*> in_use = nullptr;

Bfloat16 small_number(Index i) { return Bfloat16(static_cast<float>(i * i % 13 - 6)); }

const Unit* fastest_working_unit() {
  for (const Unit& candidate : native_units()) {
    if (passes_self_test(candidate)) return &candidate;
    print_message("Warning: {} is not used, since it got a product wrong. Please report this.", candidate.name);
  }
  return nullptr;
}

}  // namespace

// Three fragments each way exercise every shape of register block.
bool passes_self_test(const Unit& candidate) {
  constexpr std::array<Index, 3> fragments{0, 21, 50};
  constexpr std::array segments{cpu::Segment{.a = 0, .b = 3}, cpu::Segment{.a = 7, .b = 40}};
  constexpr Index size = fragment_size * std::ssize(fragments);
  Product product{.row_fragments = fragments,
                  .column_fragments = fragments,
                  .segments = segments,
                  .depth = 5,
                  .a_step = 9,
                  .b_step = 17,
                  .c_step = size};
  std::vector<Bfloat16> a(256);
  std::vector<Pair> b(256);
  for (Index i = 0; i < 256; ++i) {
    a[i] = small_number(i);
    b[i] = {.first = small_number(3 * i + 1), .second = small_number(5 * i + 2)};
  }
  std::vector<float> c(size * size, 1);
  candidate.multiply(product, a.data(), b.data(), c.data());
  product.accumulate = true;
  candidate.multiply(product, a.data(), b.data(), c.data());

  for (Index place = 0; place < size * size; ++place) {
    const Index row = fragments[place / size / fragment_size] + place / size % fragment_size * product.a_step;
    const Index column = fragments[place % size / fragment_size] + place % fragment_size;
    float sum = 0;
    for (const cpu::Segment& segment : segments) {
      for (Index k = 0; k < product.depth; ++k) {
        const Pair pair = b[column + segment.b + k * product.b_step];
        sum += a[row + segment.a + 2 * k] * pair.first + a[row + segment.a + 2 * k + 1] * pair.second;
      }
    }
    if (c[place] != 2 * sum) return false;
  }
  return true;
}

const Unit* unit() {
  if (const Unit* chosen = in_use) return chosen;
  static const Unit* const usual = fastest_working_unit();
  return usual;
}

void override_for_tests(const Unit* chosen) { in_use = chosen; }

}  // namespace whorl::kernels::bf16
