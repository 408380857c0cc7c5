#include <whorl/kernels/cuda/access.cuh>
#include <whorl/kernels/tensor_core/source.cuh>

namespace whorl::kernels::tensor_core {
namespace {

using namespace cuda;
using Four = Words<Bfloat16, 4>;

Shape padded(const Shape& shape) { return Shape::of(shape.n, shape.space(), round_up(shape.c, 4)); }

std::size_t bytes_of(const Shape& shape) { return round_up(shape.size() * Index{sizeof(Bfloat16)}, 256); }

__global__ void pad_channels_kernel(const Bfloat16* __restrict__ x, Index cells, int channels, Four* __restrict__ y) {
  const int fours = (channels + 3) / 4;
  for (const Index cell : each_index(cells)) {
#pragma unroll 1
    for (int four = 0; four < fours; ++four) {
      Four values{};
      for (int k = 0; k < 4; ++k) {
        if (4 * four + k < channels) values.at[k] = x[cell * channels + 4 * four + k];
      }
      y[cell * fours + four] = values;
    }
  }
}

}  // namespace

std::size_t Source::padded_bytes() const { return stage_.x.shape.c % 4 == 0 ? 0 : bytes_of(padded(stage_.shape())); }

std::size_t Source::prepared_bytes() const {
  const bool cannot_wait = stage_.resize != fused::Resize::none || (padded_bytes() > 0 && stage_.changes_values());
  return cannot_wait ? bytes_of(stage_.shape()) : 0;
}

fused::Stage Source::ready(void* scratch, const Stream& stream) const {
  fused::Stage stage = stage_;
  if (prepared_bytes() > 0) {
    stage = {.x = {scratch, stage_.shape(), DType::bfloat16, stream.device()}};
    run(fused::Prepare{.stage = stage_, .y = stage.x});
  }
  if (padded_bytes() > 0) {
    const View x = stage.x;
    stage.x.data = static_cast<std::byte*>(scratch) + prepared_bytes();
    stage.x.shape = padded(x.shape);
    launch_over(x.shape.cells(), pad_channels_kernel, stream, x.as<Bfloat16>(), x.shape.cells(),
                static_cast<int>(x.shape.c), stage.x.as<Four>());
  }
  return stage;
}

}  // namespace whorl::kernels::tensor_core
