#include <whorl/kernels/cpu/resample.h>
#include <whorl/kernels/fused/cpu_rows.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/fused/cpu_sources.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/fused/stage-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

using cpu::AxisTaps;
using cpu::Row;
using fused::Stage;

class SameSizeSource final : public cpu::Source {
 public:
  explicit SameSizeSource(const Stage& stage) : stage_(stage), norm_(stage) {}

  HWY_FLATTEN void read(const Row& row, float* values, int /*worker*/) const override {
    const float* x = stage_.x.as() + row.offset_in(stage_.x.shape);
    const Index count = row.cells.count * stage_.x.shape.c;
    if (!stage_.changes_values()) {
      for_whole_chunks(count, [=](Chunk chunk) HWY_ATTR { chunk.store(chunk.load(x), values); });
      return;
    }
    if (stage_.silu) {
      for_whole_chunks(count, [=](Chunk chunk) HWY_ATTR { chunk.store(silu(chunk.load(x)), values); });
      return;
    }
    for_whole_pieces(norm_.rows().length(), count,
                     [=, z = norm_.affine(), slope = stage_.slope](Index piece, Chunk chunk)
                         HWY_ATTR { chunk.store(leaky(z(chunk.load(x + piece), chunk), slope), values + piece); });
  }

 private:
  Stage stage_;
  StageNorm norm_;
};

/// Returns the range of inputs that a range of output cells reads.
Range inputs_read(const AxisTaps& taps, Range cells) {
  const Index first = taps[cells.first].front().input;
  return {.first = first, .count = taps[cells.end() - 1].back().input + 1 - first};
}

/// A buffer for each worker, which grows to the longest piece of a row that the worker has read.
class RowBuffers {
 public:
  float* of(int worker, Index floats) const {
    std::vector<float>& buffer = buffers_[worker];
    if (std::ssize(buffer) < floats + cpu::slack) buffer.resize(floats + cpu::slack);
    return buffer.data();
  }

 private:
  mutable std::vector<std::vector<float>> buffers_ = std::vector<std::vector<float>>(cpu::max_workers());
};

/// Linear up-sampling. Interpolates in z and y, applies the norm to that coarse row, and then interpolates along x.
class LinearSource final : public cpu::Source {
 public:
  explicit LinearSource(const Stage& stage)
      : stage_(stage), norm_(stage), taps_(cpu::taps_of(stage.upsampling(), stage.shape())) {
    for (Index x = 0; x < stage.shape().w; ++x) {
      const auto taps = taps_[2][x];
      const Index channels = stage.x.shape.c;
      along_.push_back({.left = taps.front().input * channels,
                        .right = taps.back().input * channels,
                        .fraction = taps.back().weight});
    }
  }

  HWY_FLATTEN void read(const Row& row, float* values, int worker) const override {
    const Index channels = stage_.x.shape.c;
    const Range inputs = inputs_read(taps_[2], row.cells);
    float* const blended = blends_.of(worker, inputs.count * channels);
    blend({.sample = row.sample, .z = row.z, .y = row.y, .cells = inputs}, blended);

    const float slope = stage_.slope;
    const Index start = inputs.first * channels;
    // Channels are the outer loop, since their loop has only one or two iterations. The last channels go first, because
    // their spare lanes overwrite the next cell's first channels.
    for (Index c = round_up(channels, lanes) - lanes; c >= 0; c -= lanes) {
      float* to = values + c;
      for (const Between& cell : std::span(along_).subspan(row.cells.first, row.cells.count)) {
        const Vector left = hn::LoadU(floats, blended + (c - start + cell.left));
        const Vector right = hn::LoadU(floats, blended + (c - start + cell.right));
        hn::StoreU(leaky(hn::MulAdd(splat(cell.fraction), right - left, left), slope), floats, to);
        to += channels;
      }
    }
  }

 private:
  /// An output lies `fraction` of the way from the input at offset `left` to the input at offset `right`.
  struct Between {
    Index left;
    Index right;
    float fraction;
  };

  /// Interpolates in z and y. The row's z and y are in the result's coordinates, and its cells in the input's.
  HWY_FLATTEN void blend(const Row& row, float* blended) const {
    const auto deep = taps_[0][row.z];
    const auto high = taps_[1][row.y];
    const auto start = [&](const AxisTaps::Tap& z, const AxisTaps::Tap& y) {
      return stage_.x.as() + stage_.x.shape.offset(row.sample, z.input, y.input, row.cells.first);
    };
    const std::array rows{start(deep.front(), high.front()), start(deep.front(), high.back()),
                          start(deep.back(), high.front()), start(deep.back(), high.back())};
    for_whole_pieces(norm_.rows().length(), row.cells.count * stage_.x.shape.c,
                     [=, z = norm_.affine(), down = high.back().weight, back = deep.back().weight](
                         Index piece, Chunk chunk) HWY_ATTR {
                       const auto between = [](Vector a, Vector b, float fraction)
                                                HWY_ATTR { return hn::MulAdd(splat(fraction), b - a, a); };
                       const auto in_plane = [&](int first) HWY_ATTR {
                         return between(chunk.load(rows[first] + piece), chunk.load(rows[first + 1] + piece), down);
                       };
                       chunk.store(z(deep.size() > 1 ? between(in_plane(0), in_plane(2), back) : in_plane(0), chunk),
                                   blended + piece);
                     });
  }

  Stage stage_;
  StageNorm norm_;
  Axes<AxisTaps> taps_;
  std::vector<Between> along_;  // x
  RowBuffers blends_;
};

/// The transpose of LinearSource. It recomputes the stage's result, whose sign gives the activation's derivative.
class UpsamplingGradient final : public cpu::Source {
 public:
  UpsamplingGradient(const Stage& stage, const View& dy)
      : slope_(stage.slope),
        dy_(dy),
        forward_(stage),
        taps_(cpu::taps_of(transposed(stage.upsampling()), stage.x.shape)) {}

  HWY_FLATTEN void read(const Row& row, float* values, int worker) const override {
    const Index channels = dy_.shape.c;
    const Range inputs = inputs_read(taps_[2], row.cells);
    float* const sums = sums_.of(worker, inputs.count * channels);
    std::fill_n(sums, inputs.count * channels, 0.F);
    for (const auto& z : taps_[0][row.z]) {
      for (const auto& y : taps_[1][row.y]) {
        add_row({.sample = row.sample, .z = z.input, .y = y.input, .cells = inputs}, z.weight * y.weight, sums, worker);
      }
    }
    for (Index x = row.cells.first; x < row.cells.end(); ++x, values += channels) {
      for (Index c = 0; c < channels; c += lanes) {
        Vector sum = hn::Zero(floats);
        for (const auto& tap : taps_[2][x]) {
          sum = hn::MulAdd(splat(tap.weight), hn::LoadU(floats, sums + (tap.input - inputs.first) * channels + c), sum);
        }
        hn::StoreU(sum, floats, values + c);
      }
    }
  }

 private:
  HWY_FLATTEN void add_row(const Row& row, float weight, float* sums, int worker) const {
    const float* dy = dy_.as() + row.offset_in(dy_.shape);
    float* const result = results_.of(worker, row.cells.count * dy_.shape.c);
    if (slope_ != 1) forward_.read(row, result, worker);
    for_chunks({.count = row.cells.count * dy_.shape.c}, [=, slope = slope_](Chunk chunk) HWY_ATTR {
      const Vector dz = slope != 1 ? chunk.load(dy) * leaky_derivative(chunk.load(result), slope) : chunk.load(dy);
      chunk.store(hn::MulAdd(splat(weight), dz, chunk.load(sums)), sums);
    });
  }

  float slope_;
  View dy_;
  LinearSource forward_;
  Axes<AxisTaps> taps_;
  RowBuffers results_;
  RowBuffers sums_;
};

/// Copies a cell by whole vectors, so it overwrites up to one vector after it.
HWY_INLINE void copy_cell(const float* from, Index channels, float* to) {
  for (Index c = 0; c < channels; c += lanes) hn::StoreU(hn::LoadU(floats, from + c), floats, to + c);
}

/// Nearest-neighbour up-sampling.
class NearestSource final : public cpu::Source {
 public:
  explicit NearestSource(const Stage& stage)
      : stage_(stage), coarse_(stage), taps_(cpu::taps_of(stage.upsampling(), stage.shape())) {}

  HWY_FLATTEN void read(const Row& row, float* values, int worker) const override {
    const Range inputs = inputs_read(taps_[2], row.cells);
    float* const cells = rows_.of(worker, inputs.count * stage_.x.shape.c);
    coarse_.read({.sample = row.sample, .z = taps_[0][row.z][0].input, .y = taps_[1][row.y][0].input, .cells = inputs},
                 cells, worker);
    const AxisTaps::Tap* const taps = taps_[2][row.cells.first].data();  // one for each cell
    for (Index x = 0, channels = stage_.x.shape.c; x < row.cells.count; ++x)
      copy_cell(cells + (taps[x].input - inputs.first) * channels, channels, values + x * channels);
  }

 private:
  Stage stage_;
  SameSizeSource coarse_;
  Axes<AxisTaps> taps_;
  RowBuffers rows_;
};

std::unique_ptr<cpu::Source> make_result(const Stage& stage) {
  if (stage.resize != fused::Resize::upsample) return std::make_unique<SameSizeSource>(stage);
  if (stage.method == upsample::Method::nearest) return std::make_unique<NearestSource>(stage);
  return std::make_unique<LinearSource>(stage);
}

/// Concatenates the results of two stages along the channels.
class ConcatenatedSource final : public cpu::Source {
 public:
  explicit ConcatenatedSource(const fused::Input& input)
      : channels_{input.first.x.shape.c, input.second.x.shape.c},
        parts_{make_result(input.first), make_result(input.second)} {}

  HWY_FLATTEN void read(const Row& row, float* values, int worker) const override {
    const auto [left, right] = channels_;
    const Index count = row.cells.count;
    float* const lefts = rows_.of(worker, count * (left + right));
    float* const rights = lefts + count * left;
    parts_[0]->read(row, lefts, worker);
    parts_[1]->read(row, rights, worker);
    for (Index x = 0; x < count; ++x, values += left + right) {
      copy_cell(lefts + x * left, left, values);
      copy_cell(rights + x * right, right, values + left);
    }
  }

 private:
  std::array<Index, 2> channels_;
  std::array<std::unique_ptr<cpu::Source>, 2> parts_;
  RowBuffers rows_;
};

std::unique_ptr<cpu::Source> make_input(const fused::Input& input) {
  return input.is_joined() ? std::make_unique<ConcatenatedSource>(input) : make_result(input.first);
}

std::unique_ptr<cpu::Source> make_gradient(const Stage& stage, const View& dy) {
  return std::make_unique<UpsamplingGradient>(stage, dy);
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {

HWY_EXPORT(make_input);
HWY_EXPORT(make_gradient);

std::unique_ptr<cpu::Source> fused::stage_source(const Stage& stage) { return stage_source(Input{.first = stage}); }

std::unique_ptr<cpu::Source> fused::stage_source(const Input& input) { return HWY_DYNAMIC_DISPATCH(make_input)(input); }

std::unique_ptr<cpu::Source> fused::upsampling_gradient(const Stage& stage, const View& dy) {
  return HWY_DYNAMIC_DISPATCH(make_gradient)(stage, dy);
}

}  // namespace whorl::kernels
#endif
