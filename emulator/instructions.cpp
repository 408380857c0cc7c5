#include <whorl/emulator/device.h>
#include <whorl/emulator/errors.h>
#include <whorl/emulator/instructions.h>
#include <whorl/emulator/observer.h>

#include <vector>

namespace whorl::emulator {
namespace {

constexpr int most_threads = 1024;

std::int64_t products = 0;

int thread_number() { return static_cast<int>((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x); }

void require_aligned(const void* address, std::size_t bytes, const char* instruction) {
  if (reinterpret_cast<std::uintptr_t>(address) % bytes != 0)
    fault(std::string(instruction) + " got a misaligned address.");
}

/// Waits for the whole warp, and returns each lane's operand. Two buffers alternate, as a lane may be ahead.
template <class T>
const T* pool_with_warp(const T& mine) {
  static T brought[2][most_threads];
  static bool round[most_threads];
  const int thread = thread_number();
  T* const all = brought[(round[thread] = !round[thread]) ? 1 : 0];
  all[thread] = mine;
  __syncwarp();
  return all + thread / warpSize * warpSize;
}

struct Copy {
  void* to;
  const void* from;
  std::size_t bytes;
};

std::vector<Copy>& pending_copies() {
  static auto* const copies = new std::array<std::vector<Copy>, most_threads>;
  return (*copies)[thread_number()];
}

}  // namespace

std::int64_t matrix_instructions() { return products; }

// In both instructions, lane 4 g + t holds the pair of values 2 t and 2 t + 1 from row g.

std::array<std::uint32_t, 4> ldmatrix(const void* row, bool transposed) {
  using Row = std::array<std::uint16_t, 8>;
  require_aligned(row, sizeof(Row), "ldmatrix");
  Row mine{};
  std::memcpy(mine.data(), row, sizeof mine);
  const Row* rows = pool_with_warp(mine);
  const int g = lane() / 4;
  const int t = lane() % 4;
  std::array<std::uint32_t, 4> result{};
  for (int matrix = 0; matrix < 4; ++matrix, rows += 8) {
    const std::uint32_t low = transposed ? rows[2 * t][g] : rows[g][2 * t];
    const std::uint32_t high = transposed ? rows[2 * t + 1][g] : rows[g][2 * t + 1];
    result[matrix] = low | high << 16U;
  }
  return result;
}

// A's registers are its quarters: top left, bottom left, top right, bottom right. B is held by columns.
__attribute__((no_sanitize("address", "undefined"))) void mma(std::array<float, 4>& sums,
                                                              const std::array<std::uint32_t, 4>& a,
                                                              std::uint32_t b_low, std::uint32_t b_high) {
  struct Operands {
    std::uint32_t a[4];
    std::uint32_t b[2];
  };
  const Operands* lanes = pool_with_warp(Operands{{a[0], a[1], a[2], a[3]}, {b_low, b_high}});
  const int me = lane();
  if (me == 0) ++products;
  float* const out = sums.data();
  for (int i = 0; i < 4; ++i) {
    const Operands* row = lanes + me / 4 * 4;
    const Operands* column = lanes + (me % 4 * 2 + i % 2) * 4;
    for (int half = 0; half < 2; ++half) {
      for (int t = 0; t < 4; ++t) {
        const std::uint32_t x = row[t].a[2 * half + i / 2];
        const std::uint32_t y = column[t].b[half];
        out[i] += __builtin_bit_cast(float, x << 16U) * __builtin_bit_cast(float, y << 16U) +
                  __builtin_bit_cast(float, x & 0xffff0000U) * __builtin_bit_cast(float, y & 0xffff0000U);
      }
    }
  }
}

void cp_async(void* to, const void* from, std::size_t bytes) {
  require_aligned(to, bytes, "cp.async");
  require_aligned(from, bytes, "cp.async");
  std::memset(to, 0xff, bytes);
  pending_copies().push_back({to, from, bytes});
}

void cp_async_wait_all() {
  for (const auto& [to, from, bytes] : pending_copies()) {
    if (from != nullptr) {
      std::memcpy(to, from, bytes);
    } else {
      std::memset(to, 0, bytes);
    }
  }
  pending_copies().clear();
}

}  // namespace whorl::emulator
