// The interface to the CPU's bfloat16 matrix units (AMX and AVX-512 BF16), which accumulate in float32.
#pragma once

#include <whorl/core/bfloat16.h>
#include <whorl/kernels/cpu/micro_kernel.h>

#include <span>
#include <string_view>

namespace whorl::kernels::bf16 {

/// Two values that are consecutive along K, which the instructions multiply together (the VNNI layout).
struct Pair {
  Bfloat16 first;
  Bfloat16 second;
};

/// A *fragment* is a 16 x 16 block of the result. One instruction of AMX adds up to 16 pairs to each of its sums.
constexpr Index fragment_size = 16;

/// The layout of a GEMM's operands, which lets a convolution read its windows in place. For fragment (i, j):
///
///   c[(16 i + m) * c_step + 16 j + n] = the sum, over segments and over k < depth, of the dot product of
///       the two values that start at a[row_fragments[i] + segment.a + m * a_step + 2 k], and
///       the pair b[column_fragments[j] + segment.b + k * b_step + n]
struct Product {
  std::span<const Index> row_fragments;
  std::span<const Index> column_fragments;
  std::span<const cpu::Segment> segments;
  Index depth = fragment_size;
  Index a_step = 0;
  Index b_step = 0;
  Index c_step = 0;
  bool accumulate = false;
};

/// The planner's estimate of the cycles for one segment of one fragment. The numbers are not measured.
struct Cost {
  double for_a_run;
  double for_a_pair;

  double of(Index depth) const { return for_a_run + for_a_pair * static_cast<double>(depth); }
};

/// The multiplication takes 16 cycles at any depth, and its loads somewhat longer.
constexpr Cost amx_cost{.for_a_run = 24, .for_a_pair = 0};
/// An instruction takes about as long as a float32 multiply-add.
constexpr Cost avx512_cost{.for_a_run = 4, .for_a_pair = 0.6 * fragment_size};

/// An instruction set that computes Products.
struct Unit {
  std::string_view name;
  void (*multiply)(const Product& product, const Bfloat16* a, const Pair* b, float* c);
  Cost cost;
};

/// Returns the units that this processor and operating system offer, fastest first.
std::span<const Unit> native_units();

/// Returns the fastest unit that passes its self-test, or null if none does.
const Unit* unit();

/// For tests: makes `unit()` return `chosen`. Null restores the default.
void override_for_tests(const Unit* chosen);

/// Returns whether a unit agrees exactly with plain loops on a small product of integers.
bool passes_self_test(const Unit& candidate);

}  // namespace whorl::kernels::bf16
