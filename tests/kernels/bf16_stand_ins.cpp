#include <whorl/kernels/cpu/bf16/amx.h>
#include <whorl/kernels/cpu/bf16/avx512.h>
#include <whorl/tests/kernels/bf16_stand_ins.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace whorl::test {
namespace {

using namespace kernels::bf16;

/// 64 bytes, as 16 sums or 16 pairs.
using Words = std::array<std::uint32_t, 16>;

/// Both instructions flush denormal numbers to zero.
float flushed(float value) { return std::abs(value) < 0x1p-126F ? 0 : value; }

std::uint32_t add_products(std::uint32_t sum, std::uint32_t a, std::uint32_t b) {
  const auto [a_first, a_second] = std::bit_cast<Pair>(a);
  const auto [b_first, b_second] = std::bit_cast<Pair>(b);
  const float half = flushed(flushed(std::bit_cast<float>(sum)) + flushed(a_second) * flushed(b_second));
  return std::bit_cast<std::uint32_t>(flushed(half + flushed(a_first) * flushed(b_first)));
}

struct Vectors {
  using Vector = Words;

  static Vector zero() { return {}; }
  static Vector load(const void* from) {
    Vector vector;
    std::memcpy(vector.data(), from, sizeof vector);
    return vector;
  }
  static void store(float* to, const Vector& sums) { std::memcpy(to, sums.data(), sizeof sums); }
  static Vector broadcast_pair(const Bfloat16* from) {
    Vector vector;
    vector.fill(std::bit_cast<std::uint32_t>(Pair{from[0], from[1]}));
    return vector;
  }
  static Vector dot(Vector sums, const Vector& a, const Vector& b) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] = add_products(sums[lane], a[lane], b[lane]);
    return sums;
  }
};

/// Throws where the processor would raise a fault.
class Tiles {
 public:
  static void configure(const amx::Configuration& configuration) {
    expect(configuration.palette == 1 && configuration.start_row == 0 && std::ranges::max(configuration.reserved) == 0);
    for (int number = 0; number < 16; ++number) {
      const int rows = configuration.rows[number];
      const int bytes = configuration.row_bytes[number];
      expect(rows <= (number < 8 ? 16 : 0) && bytes <= 64 && (rows == 0) == (bytes == 0));
      if (number < 8) registers()[number] = {.rows = rows, .bytes = bytes};
    }
  }
  static void release() { registers() = {}; }

  template <int Tile>
  static void zero() {
    configured(Tile).words = {};
  }
  template <int Tile>
  static void load(const void* from, Index row_bytes) {
    Register& to = configured(Tile);
    for (int row = 0; row < to.rows; ++row)
      std::memcpy(to.words[row].data(), static_cast<const std::byte*>(from) + row * row_bytes, to.bytes);
  }
  template <int Tile>
  static void store(void* to, Index row_bytes) {
    const Register& from = configured(Tile);
    for (int row = 0; row < from.rows; ++row)
      std::memcpy(static_cast<std::byte*>(to) + row * row_bytes, from.words[row].data(), from.bytes);
  }
  template <int Sums, int A, int B>
  static void dot() {
    static_assert(Sums != A && A != B && B != Sums);
    multiply(configured(Sums), configured(A), configured(B));
  }

 private:
  struct Register {
    int rows = 0;
    int bytes = 0;
    std::array<Words, 16> words{};
  };

  static void multiply(Register& sums, const Register& a, const Register& b) {
    expect(sums.rows == a.rows && sums.bytes == b.bytes && a.bytes == 4 * b.rows);
    for (int m = 0; m < sums.rows; ++m) {
      for (int k = 0; k < b.rows; ++k) {
        for (int n = 0; n < sums.bytes / 4; ++n)
          sums.words[m][n] = add_products(sums.words[m][n], a.words[m][k], b.words[k][n]);
      }
    }
  }
  static std::array<Register, 8>& registers() {
    thread_local std::array<Register, 8> all;
    return all;
  }
  static Register& configured(int number) {
    Register& tile = registers().at(number);
    expect(tile.rows > 0 && tile.bytes % 4 == 0);
    return tile;
  }
  static void expect(bool allowed) {
    if (!allowed) throw std::logic_error("This AMX instruction would fault.");
  }
};

}  // namespace

const std::vector<Unit>& bf16_units() {
  static const std::vector<Unit> all = [] {
    std::vector<Unit> units{{"AMX in software", amx::multiply<Tiles>, amx_cost},
                            {"AVX-512 BF16 in software", avx512::multiply<Vectors>, avx512_cost}};
    units.insert(units.end(), native_units().begin(), native_units().end());
    return units;
  }();
  return all;
}

}  // namespace whorl::test
