#include <whorl/kernels/conv/tensor_core/source.cuh>
#include <whorl/kernels/cuda/access.cuh>

#include <limits>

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

std::size_t padded_bytes(const fused::Stage& stage) {
  return stage.x.present() && stage.x.shape.c % 4 != 0 ? bytes_of(padded(stage.shape())) : 0;
}

std::size_t prepared_bytes(const fused::Stage& stage) {
  const bool resizes = stage.resize != fused::Resize::none;
  const bool only_doubles = stage.method == upsample::Method::nearest && stage.cutout.axis < 0 &&
                            std::has_single_bit(static_cast<std::uint64_t>(volume(stage.factor)));
  const bool needs_true_channels = padded_bytes(stage) > 0 && (resizes || stage.statistics.present());
  return (resizes && !only_doubles) || needs_true_channels ? bytes_of(stage.shape()) : 0;
}

std::size_t scratch_bytes_of(const fused::Stage& stage) { return prepared_bytes(stage) + padded_bytes(stage); }

Source::Part part_of(const fused::Stage& given, Index first_channel, std::byte* scratch, const Stream& stream) {
  fused::Stage stage = given;
  if (prepared_bytes(given) > 0) {
    stage = {.x = {scratch, given.shape(), DType::bfloat16, stream.device()}};
    run(fused::Prepare{.stage = given, .y = stage.x});
  }
  if (padded_bytes(given) > 0) {
    const View x = stage.x;
    stage.x.data = scratch + prepared_bytes(given);
    stage.x.shape = padded(x.shape);
    launch_over(x.shape.cells(), pad_channels_kernel, stream, x.as<Bfloat16>(), x.shape.cells(),
                static_cast<int>(x.shape.c), stage.x.as<Four>());
  }
  const auto doublings = [&](int axis) { return std::countr_zero(static_cast<std::uint64_t>(stage.factor[axis])); };
  return {.stage = stage, .doublings = each_axis(doublings), .first_channel = static_cast<int>(first_channel)};
}

}  // namespace

Edge Edge::of(Boundary boundary, Index size) {
  const auto cells = static_cast<int>(size);
  switch (boundary) {
    case Boundary::periodic: return {.size = cells, .sign = 1, .before = cells, .after = -cells};
    case Boundary::reflect: return {.size = cells, .sign = -1, .before = 0, .after = 2 * (cells - 1)};
    case Boundary::replicate: return {.size = cells, .sign = 0, .before = 0, .after = cells - 1};
    case Boundary::zero: break;
  }
  return {.size = cells, .sign = 1, .before = 0, .after = 0};
}

std::size_t SourceBuilder::scratch_bytes() const {
  return scratch_bytes_of(input_.first) + scratch_bytes_of(input_.second);
}

Source SourceBuilder::build(void* scratch, const Stream& stream) const {
  auto* const bytes = static_cast<std::byte*>(scratch);
  const Source::Part first = part_of(input_.first, 0, bytes, stream);
  Source::Part second = first;
  second.first_channel = std::numeric_limits<int>::max();
  if (input_.is_joined())
    second = part_of(input_.second, input_.first.x.shape.c, bytes + scratch_bytes_of(input_.first), stream);
  return {.parts = {first, second},
          .edges = each_axis([this](int axis) { return Edge::of(boundaries_[axis], shape().space()[axis]); }),
          .has_boundaries = boundaries_ != Boundaries{},
          .changes_values = first.stage.changes_values() || second.stage.changes_values(),
          .divides_by_eight = first.stage.x.shape.c % 8 == 0 && second.stage.x.shape.c % 8 == 0};
}

}  // namespace whorl::kernels::tensor_core
