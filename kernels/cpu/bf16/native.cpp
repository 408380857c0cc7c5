// The real AMX and AVX-512 BF16 instructions, and the checks of whether this machine has them.
#include <whorl/kernels/cpu/bf16/unit.h>

#ifdef __x86_64__
#include <cpuid.h>
#include <hwy/base.h>
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <whorl/kernels/cpu/bf16/amx.h>

#include <cstring>
#include <vector>

HWY_PUSH_ATTRIBUTES("avx512f,avx512bf16")
#include <whorl/kernels/cpu/bf16/avx512.h>

namespace whorl::kernels::bf16 {
namespace {

struct Vectors {
  using Vector = __m512;

  static Vector zero() { return _mm512_setzero_ps(); }
  static Vector load(const void* from) { return _mm512_loadu_ps(from); }
  static void store(float* to, Vector sums) { _mm512_storeu_ps(to, sums); }
  static Vector broadcast_pair(const Bfloat16* from) {
    int pair = 0;
    std::memcpy(&pair, from, sizeof pair);
    return _mm512_castsi512_ps(_mm512_set1_epi32(pair));
  }
  static Vector dot(Vector sums, Vector a, Vector b) {
    return _mm512_dpbf16_ps(sums, reinterpret_cast<__m512bh>(a), reinterpret_cast<__m512bh>(b));
  }
};

}  // namespace
}  // namespace whorl::kernels::bf16
HWY_POP_ATTRIBUTES

namespace whorl::kernels::bf16 {
namespace {

/// GCC's intrinsics for these do not tell the optimiser which memory they read.
struct Tiles {
  static void configure(const amx::Configuration& configuration) { asm volatile("ldtilecfg %0" ::"m"(configuration)); }
  static void release() { asm volatile("tilerelease"); }

  template <int Tile>
  static void zero() {
    asm volatile("tilezero %%tmm%c0" ::"i"(Tile));
  }
  template <int Tile>
  static void load(const void* from, Index row_bytes) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" ::"r"(from), "r"(row_bytes), "i"(Tile) : "memory");
  }
  template <int Tile>
  static void store(void* to, Index row_bytes) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" ::"r"(to), "r"(row_bytes), "i"(Tile) : "memory");
  }
  template <int Sums, int A, int B>
  static void dot() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(Sums), "i"(A), "i"(B));
  }
};

/// Linux gives a process the tile registers only if it asks.
bool obtain_amx() {
  unsigned unused = 0;
  unsigned features = 0;
  constexpr unsigned bf16_and_tiles = 1U << 22U | 1U << 24U;
  constexpr int request_permission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr int tile_data = 18;               // XFEATURE_XTILEDATA
  return __get_cpuid_count(7, 0, &unused, &unused, &unused, &features) != 0 &&
         (features & bf16_and_tiles) == bf16_and_tiles && syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}

std::vector<Unit> find_units() {
  std::vector<Unit> units;
  if (obtain_amx()) units.push_back({.name = "AMX", .multiply = amx::multiply<Tiles>, .cost = amx_cost});
  if (__builtin_cpu_supports("avx512bf16"))
    units.push_back({.name = "AVX-512 BF16", .multiply = avx512::multiply<Vectors>, .cost = avx512_cost});
  return units;
}

}  // namespace

std::span<const Unit> native_units() {
  static const std::vector<Unit> units = find_units();
  return units;
}

}  // namespace whorl::kernels::bf16
#else
std::span<const whorl::kernels::bf16::Unit> whorl::kernels::bf16::native_units() { return {}; }
#endif
