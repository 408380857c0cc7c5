// For Whorl's own use: the PTX instructions of its kernels, with the register layouts of the PTX manual.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace whorl::emulator {

void* dynamic_shared_memory();

/// ldmatrix.m8n8.x4.b16: lanes 8 i to 8 i + 7 name the rows of matrix i.
std::array<std::uint32_t, 4> ldmatrix(const void* row, bool transposed);

/// mma.m16n8k16.row.col.f32.bf16.bf16.f32
void mma(std::array<float, 4>& sums, const std::array<std::uint32_t, 4>& a, std::uint32_t b_low, std::uint32_t b_high);

/// cp.async. The destination holds NaN until this thread waits. A null source fills it with zeros.
void cp_async(void* to, const void* from, std::size_t bytes);
void cp_async_wait_all();

}  // namespace whorl::emulator
