// SIMD vectors and loops for the CPU kernels. Highway compiles a kernel's file once for each instruction set, and picks
// the best at run time. The include guard toggles, so that this header is compiled again each time.

#if defined(WHORL_KERNELS_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WHORL_KERNELS_CPU_SIMD_INL_H
#undef WHORL_KERNELS_CPU_SIMD_INL_H
#else
#define WHORL_KERNELS_CPU_SIMD_INL_H
#endif

#include <hwy/highway.h>
#include <whorl/kernels/cpu/channel_rows.h>
#include <whorl/kernels/cpu/parallel.h>
#include <whorl/kernels/table.h>

#include <array>
#include <vector>

/// Unrolls a loop over an array of vectors. The array stays in registers only if every index is a constant.
#define WHORL_UNROLLED _Pragma("GCC unroll 8")

/// Registers `function` as the variant "simd" of the kernel `Args`.
#define WHORL_REGISTER_SIMD(Args, function)                                                                      \
  HWY_EXPORT(function);                                                                                          \
  const Register<Args> function##_row({.name = "simd", .run = [](const Args& args, const Context& /*context*/) { \
                                         HWY_DYNAMIC_DISPATCH(function)(args);                                   \
                                       }})

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> floats;
constexpr Index lanes = hn::MaxLanes(floats);
using Vector = hn::Vec<hn::ScalableTag<float>>;

HWY_INLINE Vector splat(float value) { return hn::Set(floats, value); }

/// One vector's worth of a range of values. The last chunk of a range may be short, and its other lanes load as zero.
struct Chunk {
  Index first;
  Index end;  ///< The end of the range.

  HWY_INLINE Vector load(const float* values) const {
    if (HWY_LIKELY(first + lanes <= end)) return hn::LoadU(floats, values + first);
    std::array<float, lanes> padded{};
    std::copy(values + first, values + end, padded.begin());
    return hn::LoadU(floats, padded.data());
  }

  HWY_INLINE void store(Vector vector, float* values, bool accumulate = false) const {
    if (accumulate) vector += load(values);
    if (HWY_LIKELY(first + lanes <= end)) {
      hn::StoreU(vector, floats, values + first);
      return;
    }
    std::array<float, lanes> padded{};
    hn::StoreU(vector, floats, padded.data());
    std::copy_n(padded.begin(), end - first, values + first);
  }
};

/// Calls `body(chunk)` over a range, on the calling thread.
template <class Body>
HWY_INLINE void for_chunks(Range run, const Body& body) {
  Index first = run.first;
  for (; first + lanes <= run.end(); first += lanes) body(Chunk{.first = first, .end = first + lanes});
  if (first < run.end()) body(Chunk{.first = first, .end = run.end()});
}

/// Calls `body(chunk)` over [0, count), for idempotent work. The last chunk overlaps the previous one, and so is full.
template <class Body>
HWY_INLINE void for_whole_chunks(Index count, const Body& body) {
  if (count < lanes) return body(Chunk{.first = 0, .end = count});
  for (Index first = 0; first < count - lanes; first += lanes) body(Chunk{.first = first, .end = first + lanes});
  body(Chunk{.first = count - lanes, .end = count});
}

/// Calls `body(chunk)` over [0, count), on all threads.
template <class Body>
void parallel_chunks(Index count, const Body& body) {
  cpu::parallel_ranges(divide_up(count, lanes), lanes, [&](Range vectors, int /*worker*/) HWY_ATTR {
    const Body local = body;  // a copy's captures stay in registers: vector stores may alias anything else
    const Index first = vectors.first * lanes;
    for_chunks({.first = first, .count = std::min(count, vectors.end() * lanes) - first}, local);
  });
}

/// Calls `body(row, chunk)` on all threads. `row` is the row's offset in the tensor, and the chunk is relative to the
/// row, so the chunk also indexes the arrays that `rows.repeat` returns.
template <class Body>
void parallel_rows(const cpu::ChannelRows& rows, const Body& body) {
  cpu::parallel_ranges(rows.count(), rows.length(), [&](Range range, int /*worker*/) HWY_ATTR {
    const Body local = body;
    for (Index index = range.first; index < range.end(); ++index) {
      const Range row = rows[index];
      for_chunks({.count = row.count}, [&](Chunk chunk) HWY_ATTR { local(row.first, chunk); });
    }
  });
}

/// Sums the `Terms` vectors that `terms(row, chunk)` returns. The result is ordered by term and then by channel.
template <int Terms, class Body>
std::vector<double> sum_by_channel(const cpu::ChannelRows& rows, const Body& terms) {
  constexpr Index rows_in_float = 64;  // after which the sums move into doubles
  const Index length = rows.length();
  std::vector<double> by_worker(cpu::max_workers() * Terms * length);
  cpu::parallel_ranges(rows.count(), length, [&](Range range, int worker) HWY_ATTR {
    const Body local = terms;
    std::vector<float> recent(Terms * length);
    float* const sums = recent.data();
    for (Index first = range.first; first < range.end(); first += rows_in_float) {
      for (Index index = first; index < std::min(first + rows_in_float, range.end()); ++index) {
        const Range row = rows[index];
        for_chunks({.count = row.count}, [&](Chunk chunk) HWY_ATTR {
          const std::array<Vector, Terms> values = local(row.first, chunk);
          for (int term = 0; term < Terms; ++term) chunk.store(values[term], sums + term * length, true);
        });
      }
      for (Index i = 0; i < Terms * length; ++i) by_worker[worker * length * Terms + i] += sums[i];
      std::ranges::fill(recent, 0.F);
    }
  });
  return rows.fold(by_worker, Terms);
}

}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
