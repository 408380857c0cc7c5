// Products of bfloat16 matrices on the CPU, summed in float32.
#pragma once

#include <whorl/core/bfloat16.h>
#include <whorl/kernels/cpu/panel.h>

#include <span>
#include <string_view>

namespace whorl::kernels::bf16 {

/// The instructions multiply two neighbouring terms of a sum at once.
struct Pair {
  Bfloat16 first;
  Bfloat16 second;
};

/// The rows and columns of a tile of sums, and the most pairs that one step adds to it.
constexpr Index tile = 16;

/// How to walk the operands, which lets a convolution read its windows in place. For the tiles i and j:
///
///   c[(16 i + m) * c_step + 16 j + n] = the sum, over runs and over k < depth, of the dot product of
///       the two values from a[row_tiles[i] + run.a + m * a_step + 2 k] on, and
///       the pair b[column_tiles[j] + run.b + k * b_step + n]
struct Product {
  std::span<const Index> row_tiles;
  std::span<const Index> column_tiles;
  std::span<const cpu::Run> runs;
  Index depth = tile;
  Index a_step = 0;
  Index b_step = 0;
  Index c_step = 0;
  bool accumulate = false;
};

/// About how many cycles one run takes for one tile, for the planner. These are estimates, not measurements.
struct Cost {
  double for_a_run;
  double for_a_pair;

  double of(Index depth) const { return for_a_run + for_a_pair * static_cast<double>(depth); }
};

/// The multiplication takes 16 cycles at any depth, and its loads somewhat longer.
constexpr Cost amx_cost{.for_a_run = 24, .for_a_pair = 0};
/// An instruction takes about as long as a float32 multiply-add.
constexpr Cost avx512_cost{.for_a_run = 4, .for_a_pair = 0.6 * tile};

/// An instruction set that computes Products.
struct Unit {
  std::string_view name;
  void (*multiply)(const Product& product, const Bfloat16* a, const Pair* b, float* c);
  Cost cost;
};

/// Those that this processor and system offer, the fastest first.
std::span<const Unit> native_units();

/// The fastest one that gets a small product right, or null.
const Unit* unit();

/// For tests: makes `unit` return this one, or with null the usual one.
void override_for_tests(const Unit* chosen);

/// Whether a unit agrees with plain loops on whole numbers, which it should multiply exactly.
bool passes_self_test(const Unit& candidate);

}  // namespace whorl::kernels::bf16
