// A Stage's norm and a norm's sums, on CPU SIMD vectors. cpu/simd-inl.h explains the include guard.

#if defined(WHORL_KERNELS_FUSED_STAGE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WHORL_KERNELS_FUSED_STAGE_INL_H
#undef WHORL_KERNELS_FUSED_STAGE_INL_H
#else
#define WHORL_KERNELS_FUSED_STAGE_INL_H
#endif

#include <whorl/kernels/activation/functions-inl.h>
#include <whorl/kernels/fused/op.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {

/// Calls `body(piece, chunk)` over `count` values, in pieces of `length`. `piece` is the piece's offset, and the chunk
/// is relative to the piece, so the chunk also indexes the arrays that ChannelRows::repeat returns.
template <class Body>
HWY_INLINE void for_pieces(Index length, Index count, const Body body) {
  for (Index piece = 0; piece < count; piece += length) {
    for_chunks({.count = std::min(length, count - piece)}, [&](Chunk chunk) HWY_ATTR { body(piece, chunk); });
  }
}

/// Like `for_pieces`, with overlapping full chunks, for idempotent work.
template <class Body>
HWY_INLINE void for_whole_pieces(Index length, Index count, const Body body) {
  for (Index piece = 0; piece < count; piece += length) {
    for_whole_chunks(std::min(length, count - piece), [&](Chunk chunk) HWY_ATTR { body(piece, chunk); });
  }
}

/// The norm's output z. All kernels use this formula, so that forward and backward agree on the sign of z.
struct Affine {
  const float* mean;
  const float* gain;
  const float* bias;

  HWY_INLINE Vector operator()(Vector x, Chunk chunk) const {
    return mean == nullptr ? x : hn::MulAdd(x - chunk.load(mean), chunk.load(gain), chunk.load(bias));
  }
};

/// Owns the arrays to which an Affine points, repeated to the length of a piece.
class StageNorm {
 public:
  explicit StageNorm(const fused::Stage& stage) : rows_(stage.x.shape.cells(), stage.x.shape.c) {
    if (!stage.statistics.present()) return;
    const float* statistics = stage.statistics.as();
    mean_ = rows_.repeat([&](Index c) { return statistics[c]; });
    gain_ = rows_.repeat([&](Index c) { return statistics[stage.x.shape.c + c] * stage.weight.as()[c]; });
    bias_ = rows_.repeat([&](Index c) { return stage.bias.as()[c]; });
  }

  const cpu::ChannelRows& rows() const { return rows_; }
  Affine affine() const {
    return {.mean = mean_.empty() ? nullptr : mean_.data(), .gain = gain_.data(), .bias = bias_.data()};
  }

 private:
  cpu::ChannelRows rows_;
  std::vector<float> mean_;
  std::vector<float> gain_;
  std::vector<float> bias_;
};

/// Sums a and a * b by channel. The sums are doubles, to stay accurate when the mean is large.
class NormSums {
 public:
  NormSums(const Shape& field, const Output& sums)
      : field_(field),
        sums_(sums),
        period_(std::lcm(field.c, lanes)),
        by_task_(sums.present() ? cpu::GuidedSchedule::max_count() * task_size() : 0) {}

  void add(const float* a, const float* b, Index count, int task) {
    if (!sums_.present()) return;
    constexpr hn::ScalableTag<double> doubles;
    constexpr hn::Rebind<float, hn::ScalableTag<double>> narrow;
    constexpr Index width = hn::MaxLanes(doubles);
    double* const plain = &by_task_[task * task_size()];
    double* const products = plain + period_;
    const Index whole = count / lanes * lanes;
    const Index period = period_;
    constexpr Index parts = lanes / width;  // each part of a float vector has independent accumulators
    for (Index place = 0; place < std::min(period, whole); place += lanes) {
      std::array<hn::Vec<hn::ScalableTag<double>>, 2 * parts> totals;
      totals.fill(hn::Zero(doubles));
      for (Index i = place; i < whole; i += period) {
        WHORL_UNROLLED
        for (Index part = 0; part < parts; ++part) {
          const auto term = hn::PromoteTo(doubles, hn::LoadU(narrow, a + i + part * width));
          const auto factor = a == b ? term : hn::PromoteTo(doubles, hn::LoadU(narrow, b + i + part * width));
          totals[part] += term;
          totals[parts + part] = hn::MulAdd(term, factor, totals[parts + part]);
        }
      }
      WHORL_UNROLLED
      for (Index k = 0; k < 2 * parts; ++k) {
        double* const total = (k < parts ? plain : products) + place + k % parts * width;
        hn::StoreU(hn::LoadU(doubles, total) + totals[k], doubles, total);
      }
    }
    for (Index i = whole; i < count; ++i) {
      plain[i % period] += a[i];
      products[i % period] += static_cast<double>(a[i]) * b[i];
    }
  }

  /// Reduces the tasks' sums into the output. If `statistics` is given, the second sum is of a times the normalised b.
  void write(const View& statistics = {}) const {
    if (!sums_.present()) return;
    auto* const sums = sums_.as<double>();
    const Index channels = field_.c;
    std::fill_n(sums, 2 * channels, 0.0);
    for (Index first = 0; first < std::ssize(by_task_); first += task_size()) {
      for (Index i = 0; i < 2 * period_; ++i) sums[i / period_ * channels + i % channels] += by_task_[first + i];
    }
    for (Index c = 0; statistics.present() && c < channels; ++c) {
      sums[channels + c] = (sums[channels + c] - statistics.as()[c] * sums[c]) * statistics.as()[channels + c];
    }
    sums[2 * channels] = static_cast<double>(field_.cells());
  }

 private:
  Index task_size() const { return 2 * period_ + 32; }  // padded against false sharing

  Shape field_;
  Output sums_;
  Index period_;
  std::vector<double> by_task_;
};

}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
