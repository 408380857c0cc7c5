// Computes a Product on Intel AMX, where a fragment is one tile register. The `Tiles` parameter supplies the
// instructions, so that tests can substitute a software model.
#pragma once

#include <whorl/kernels/cpu/bf16/unit.h>

#include <array>
#include <cstdint>

namespace whorl::kernels::bf16::amx {

/// The operand of LDTILECFG.
struct alignas(64) Configuration {
  std::uint8_t palette = 1;
  std::uint8_t start_row = 0;
  std::array<std::uint8_t, 14> reserved{};
  std::array<std::uint16_t, 16> row_bytes{};
  std::array<std::uint8_t, 16> rows{};
};
static_assert(sizeof(Configuration) == 64);

// Registers 0 to 3 hold 2 x 2 fragments of sums, 4 and 5 hold fragments of A, and 6 and 7 fragments of B.
constexpr int first_a = 4;
constexpr int first_b = 6;

inline Configuration configuration_for(Index depth) {
  Configuration configuration;
  for (int number = 0; number < 8; ++number) {
    const bool is_a = number >= first_a && number < first_b;
    configuration.rows[number] = static_cast<std::uint8_t>(number >= first_b ? depth : fragment_size);
    configuration.row_bytes[number] = static_cast<std::uint16_t>(4 * (is_a ? depth : fragment_size));
  }
  return configuration;
}

/// Calls `body.operator()<I>()` for I below `Count`, since an instruction names its registers by constants.
template <int Count, class Body>
void for_each_constant(const Body& body) {
  body.template operator()<0>();
  if constexpr (Count == 2) body.template operator()<1>();
}

template <class Tiles, int Rows, int Columns>
void multiply_block(const Product& product, const Index* rows, const Index* columns, const Bfloat16* a, const Pair* b,
                    float* c) {
  const Index a_bytes = product.a_step * Index{sizeof(Bfloat16)};
  const Index b_bytes = product.b_step * Index{sizeof(Pair)};
  const Index c_bytes = product.c_step * Index{sizeof(float)};
  const auto for_each_sum = [&](const auto& body) {
    for_each_constant<Rows>([&]<int I>() {
      for_each_constant<Columns>(
          [&]<int J>() { body.template operator()<2 * I + J>(c + fragment_size * (I * product.c_step + J)); });
    });
  };

  for_each_sum([&]<int Sum>(const float* sums) {
    product.accumulate ? Tiles::template load<Sum>(sums, c_bytes) : Tiles::template zero<Sum>();
  });
  for (const cpu::Segment segment : product.segments) {
    for_each_constant<Rows>([&]<int I>() {
      Tiles::template load<first_a + I>(a + rows[I] + segment.a, a_bytes);
      for_each_constant<Columns>([&]<int J>() {
        if constexpr (I == 0) Tiles::template load<first_b + J>(b + columns[J] + segment.b, b_bytes);
        Tiles::template dot<2 * I + J, first_a + I, first_b + J>();
      });
    });
  }
  for_each_sum([&]<int Sum>(float* sums) { Tiles::template store<Sum>(sums, c_bytes); });
}

template <class Tiles>
void multiply(const Product& product, const Bfloat16* a, const Pair* b, float* c) {
  constexpr std::array blocks{std::array{multiply_block<Tiles, 1, 1>, multiply_block<Tiles, 1, 2>},
                              std::array{multiply_block<Tiles, 2, 1>, multiply_block<Tiles, 2, 2>}};
  const Index rows = std::ssize(product.row_fragments);
  const Index columns = std::ssize(product.column_fragments);
  Tiles::configure(configuration_for(product.depth));
  for (Index i = 0; i < rows; i += 2) {
    for (Index j = 0; j < columns; j += 2) {
      blocks[i + 1 < rows ? 1 : 0][j + 1 < columns ? 1 : 0](product, &product.row_fragments[i],
                                                            &product.column_fragments[j], a, b,
                                                            c + fragment_size * (i * product.c_step + j));
    }
  }
  Tiles::release();  // or the system would save 8 KiB of registers whenever it interrupts this thread
}

}  // namespace whorl::kernels::bf16::amx
