// The emulator's mma and ldmatrix against the layouts in CuTe, which NVIDIA's own kernels are built from.
#include <gmock/gmock.h>
#include <whorl/core/tensor.h>

#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm80.hpp>
#include <vector>
#include <whorl/kernels/cuda/ptx.cuh>

namespace whorl::emulator {
namespace {

namespace cuda = kernels::cuda;

/// For each lane in turn, the position of each of its values. CuTe's copies count in bits, so those have a `unit`
/// of 16.
template <class Layout>
std::vector<int> positions(int unit = 1) {
  std::vector<int> all;
  for (int lane = 0; lane < warpSize; ++lane) {
    for (int value = 0; value < cute::size<1>(Layout{}); value += unit) all.push_back(Layout{}(lane, value) / unit);
  }
  return all;
}

/// What the lanes hold of these values.
std::vector<float> spread(const std::vector<float>& values, const std::vector<int>& positions) {
  std::vector<float> held;
  held.reserve(positions.size());
  for (const int position : positions) held.push_back(values.at(position));
  return held;
}

Tensor on_gpu(const std::vector<float>& values) {
  return Tensor::from_values({.c = std::ssize(values)}, values, Device::cuda());
}

__device__ std::uint32_t pair_at(const float* values, unsigned index) {
  return cuda::round_to_bfloat16_pair(values[2 * index], values[2 * index + 1]);
}

template <bool Transposed>
__global__ void load(const float* rows, float* held) {
  const unsigned lane = threadIdx.x;
  uint4* const row = cuda::dynamic_shared_memory() + lane * 7 % warpSize;  // the rows may lie anywhere
  *row = {pair_at(rows, 4 * lane), pair_at(rows, 4 * lane + 1), pair_at(rows, 4 * lane + 2),
          pair_at(rows, 4 * lane + 3)};
  __syncwarp();
  const cuda::Fragment registers = cuda::load_matrices<Transposed>(row);
  for (unsigned i = 0; i < 8; ++i) held[8 * lane + i] = std::bit_cast<float>(registers[i / 2] >> i % 2 * 16 << 16U);
}

template <bool Transposed, class Instruction>
void expect_to_load_as() {
  using Traits = cute::Copy_Traits<Instruction>;
  std::vector<float> values(256);  // all differ, and are exact in bfloat16
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i);
  const Tensor rows = on_gpu(spread(values, positions<typename Traits::SrcLayout>(16)));
  const Tensor held = rows.sibling(rows.shape());
  cuda::launch(load<Transposed>, {1, warpSize, warpSize * sizeof(uint4)}, rows.device().stream(), rows.data(),
               held.data());
  EXPECT_EQ(held.values(), spread(values, positions<typename Traits::DstLayout>(16)));
}

TEST(Fragments, LdmatrixAgreesWithCute) { expect_to_load_as<false, cute::SM75_U32x4_LDSM_N>(); }

TEST(Fragments, TransposedLdmatrixAgreesWithCute) { expect_to_load_as<true, cute::SM75_U16x8_LDSM_T>(); }

__global__ void multiply(const float* a, const float* b, float* c) {
  const unsigned lane = threadIdx.x;
  std::array<float, 4> sums{c[4 * lane], c[4 * lane + 1], c[4 * lane + 2], c[4 * lane + 3]};
  cuda::multiply_add(
      sums, {pair_at(a, 4 * lane), pair_at(a, 4 * lane + 1), pair_at(a, 4 * lane + 2), pair_at(a, 4 * lane + 3)},
      pair_at(b, 2 * lane), pair_at(b, 2 * lane + 1));
  for (unsigned i = 0; i < 4; ++i) c[4 * lane + i] = sums[i];
}

/// Whole numbers that are exact in bfloat16, and whose products add up exactly in any order.
std::vector<float> scrambled(int count, int salt) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) values[i] = static_cast<float>((i * i * 7 + salt * i) % 251 - 125);
  return values;
}

// CuTe's positions are column-major, in A (M, K), B (N, K) and C (M, N).
TEST(Fragments, MmaAgreesWithCute) {
  using Traits = cute::MMA_Traits<cute::SM80_16x8x16_F32BF16BF16F32_TN>;
  const std::vector<float> a = scrambled(16 * 16, 1);
  const std::vector<float> b = scrambled(8 * 16, 2);
  std::vector<float> c = scrambled(16 * 8, 3);
  const Tensor a_held = on_gpu(spread(a, positions<Traits::ALayout>()));
  const Tensor b_held = on_gpu(spread(b, positions<Traits::BLayout>()));
  const Tensor c_held = on_gpu(spread(c, positions<Traits::CLayout>()));
  cuda::launch(multiply, {1, warpSize}, a_held.device().stream(), a_held.data(), b_held.data(), c_held.data());

  for (int m = 0; m < 16; ++m) {
    for (int n = 0; n < 8; ++n) {
      for (int k = 0; k < 16; ++k) c[m + 16 * n] += a[m + 16 * k] * b[n + 8 * k];
    }
  }
  EXPECT_EQ(c_held.values(), spread(c, positions<Traits::CLayout>()));
}

}  // namespace
}  // namespace whorl::emulator
