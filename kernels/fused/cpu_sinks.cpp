#include <whorl/kernels/fused/cpu_rows.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/fused/cpu_sinks.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/fused/stage-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

using cpu::Row;

class EpilogueSink final : public cpu::Sink {
 public:
  EpilogueSink(const fused::Epilogue& epilogue, const Output& y, const Output& sums)
      : epilogue_(epilogue),
        y_(y),
        rows_(y.shape.cells(), y.shape.c),
        bias_(rows_.repeat([&](Index c) { return epilogue.bias.present() ? epilogue.bias.as()[c] : 0; })),
        moments_(y.shape, sums) {}

  HWY_FLATTEN void write(const Row& row, float* values, int task) override {
    const Index count = row.cells.count * y_.shape.c;
    float* const y = y_.as() + row.offset_in(y_.shape);
    if (y_.accumulate) {
      for_chunks({.count = count}, [=](Chunk chunk) HWY_ATTR { chunk.store(chunk.load(values), y, true); });
    } else if (epilogue_.does_nothing()) {
      for_whole_chunks(count, [=](Chunk chunk) HWY_ATTR { chunk.store(chunk.load(values), y); });
    } else {
      const float* residual =
          epilogue_.residual.present() ? epilogue_.residual.as() + row.offset_in(y_.shape) : nullptr;
      const auto finish = [&](const auto& function) HWY_ATTR {
        for_whole_pieces(rows_.length(), count, [=, bias = bias_.data()](Index piece, Chunk chunk) HWY_ATTR {
          const Vector x = chunk.load(values + piece) + chunk.load(bias);
          chunk.store(function(residual != nullptr ? x + chunk.load(residual + piece) : x), y + piece);
        });
      };
      epilogue_.activates() ? with_function(epilogue_.function, finish) : finish([](Vector x) HWY_ATTR { return x; });
    }
    moments_.add(y, y, count, task);
  }

  void close() override { moments_.write(); }

 private:
  fused::Epilogue epilogue_;
  Output y_;
  cpu::ChannelRows rows_;
  std::vector<float> bias_;
  NormSums moments_;
};

class BackwardSink final : public cpu::Sink {
 public:
  BackwardSink(const fused::Stage& stage, const Output& dz, const Output& sums)
      : stage_(stage), dz_(dz), norm_(stage), sums_(stage.x.shape, sums) {}

  HWY_FLATTEN void write(const Row& row, float* values, int task) override {
    const Index count = row.cells.count * stage_.x.shape.c;
    const float* x = stage_.x.as() + row.offset_in(stage_.x.shape);
    float* const dz = dz_.present() ? dz_.as() + row.offset_in(dz_.shape) : nullptr;
    if (stage_.silu) {
      for_chunks({.count = count}, [=, add = dz_.accumulate](Chunk chunk) HWY_ATTR {
        chunk.store(chunk.load(values) * silu_derivative(chunk.load(x)), dz, add);
      });
      return;
    }
    for_pieces(norm_.rows().length(), count,
               [=, z = norm_.affine(), slope = stage_.slope, add = dz_.accumulate](Index piece, Chunk chunk) HWY_ATTR {
                 const Vector gradient =
                     chunk.load(values + piece) * leaky_derivative(z(chunk.load(x + piece), chunk), slope);
                 chunk.store(gradient, values + piece);
                 if (dz != nullptr) chunk.store(gradient, dz + piece, add);
               });
    sums_.add(values, x, count, task);
  }

  void close() override { sums_.write(stage_.statistics); }

 private:
  fused::Stage stage_;
  Output dz_;
  StageNorm norm_;
  NormSums sums_;
};

std::unique_ptr<cpu::Sink> make_epilogue_sink(const fused::Epilogue& epilogue, const Output& y, const Output& sums) {
  return std::make_unique<EpilogueSink>(epilogue, y, sums);
}

std::unique_ptr<cpu::Sink> make_backward_sink(const fused::Stage& stage, const Output& dz, const Output& sums) {
  return std::make_unique<BackwardSink>(stage, dz, sums);
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {

HWY_EXPORT(make_epilogue_sink);
HWY_EXPORT(make_backward_sink);

std::unique_ptr<cpu::Sink> fused::epilogue_sink(const Epilogue& epilogue, const Output& y, const Output& sums) {
  return HWY_DYNAMIC_DISPATCH(make_epilogue_sink)(epilogue, y, sums);
}

std::unique_ptr<cpu::Sink> fused::backward_sink(const Stage& stage, const Output& dz, const Output& sums) {
  return HWY_DYNAMIC_DISPATCH(make_backward_sink)(stage, dz, sums);
}

}  // namespace whorl::kernels
#endif
