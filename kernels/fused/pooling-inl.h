// Max pooling in a Stage, on CPU SIMD vectors. Only cpu.cpp includes this, once for each instruction set.
#include <whorl/kernels/fused/stage-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {

/// The largest z in a window, with its x and its tap, for a chunk of channels. The first of equal values wins, and a
/// NaN beats any number.
struct Argmax {
  Vector z;
  Vector x;
  Vector tap;
};

class PoolingWindows {
 public:
  explicit PoolingWindows(const fused::Stage& stage) : stage_(stage), result_(stage.shape()), norm_(stage) {
    pool::for_each_tap(stage.factor, stage.x.shape, [&](Index offset) { taps_.push_back(offset); });
  }

  /// Calls `body(row, task)` for each row of the result, on all threads.
  template <class Body>
  void for_each_row(const Body& body) const {
    const Index length = result_.w * result_.c;
    const Index count = result_.size() / length;
    const cpu::GuidedSchedule schedule{.items = count, .workers = cpu::workers_for(count, length * std::ssize(taps_))};
    schedule.for_each_task([&](Range rows, int task, int /*worker*/) HWY_ATTR {
      for (Index row = rows.first; row < rows.end(); ++row) body(row, task);
    });
  }

  /// Calls `body(offset in the result, offset of the window in x, chunk of channels, argmax)` along a row.
  template <class Body>
  HWY_INLINE void for_each_argmax(Index row, const Body body) const {
    const auto [deep, high, wide] = stage_.factor;
    const Index plane = row / result_.h;
    const Index channels = result_.c;
    const Affine affine = norm_.affine();
    Index window = stage_.x.shape.offset(0, plane * deep, row % result_.h * high, 0);
    for (Index cell = row * result_.w; cell < (row + 1) * result_.w; ++cell, window += wide * channels) {
      const float* x = stage_.x.as() + window;
      for_chunks({.count = channels}, [&](Chunk chunk) HWY_ATTR {
        Argmax best{.z = affine(chunk.load(x), chunk), .x = chunk.load(x), .tap = splat(0)};
        Vector tap = splat(0);
        for (const Index offset : std::span(taps_).subspan(1)) {
          const Vector value = chunk.load(x + offset);
          const Vector z = affine(value, chunk);
          const auto wins = hn::Or(z > best.z, hn::IsNaN(z));
          tap += splat(1);
          best = {.z = hn::IfThenElse(wins, z, best.z),
                  .x = hn::IfThenElse(wins, value, best.x),
                  .tap = hn::IfThenElse(wins, tap, best.tap)};
        }
        body(cell * channels, window, chunk, best);
      });
    }
  }

  /// Calls `body(offset in the window, gradient)` for each tap. The gradient is zero except at the argmax.
  template <class Body>
  HWY_INLINE void scatter(const Argmax& argmax, Vector gradient, const Body& body) const {
    Vector tap = splat(0);
    for (const Index offset : taps_) {
      body(offset, hn::IfThenElseZero(argmax.tap == tap, gradient));
      tap += splat(1);
    }
  }

 private:
  fused::Stage stage_;
  Shape result_;
  StageNorm norm_;
  std::vector<Index> taps_;
};

}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
