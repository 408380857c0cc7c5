// Describes a convolution's input so that staging.cuh can copy it with address arithmetic alone.
#pragma once

#include <whorl/kernels/fused/op.h>
#include <whorl/kernels/table.h>
#include <whorl/kernels/cuda/indexing.cuh>

namespace whorl::kernels::tensor_core {

/// A boundary condition as branch-free arithmetic. It is valid up to one axis length beyond each edge.
struct Edge {
  static Edge of(Boundary boundary, Index size);

  /// Returns the cell to read for a position. For zero padding, the result lies outside the axis.
  constexpr int cell_at(int place) const {
    const int outside = place * sign + (place < 0 ? before : after);
    return static_cast<unsigned>(place) < static_cast<unsigned>(size) ? place : outside;
  }

  int size;
  int sign;
  int before;
  int after;
};

/// A convolution's input: one part, or two that are concatenated. Each part's channel count is a multiple of four.
struct Source {
  struct Part {
    fused::Stage stage;
    cuda::Ints doublings;  ///< The base-2 logarithm of each axis's nearest-neighbour up-sampling factor.
    int first_channel;
  };

  constexpr const Part& part_with(int channel) const { return parts[channel >= parts[1].first_channel ? 1 : 0]; }

  std::array<Part, 2> parts;
  std::array<Edge, 3> edges;
  bool has_boundaries;
  bool changes_values;
  bool divides_by_eight;
};

/// Builds a Source. A stage is first written to scratch memory if it interpolates, if its up-sampling factor is not a
/// power of two, or if its channel count is not a multiple of four.
class SourceBuilder {
 public:
  explicit SourceBuilder(const fused::Input& input, const Boundaries& boundaries = {})
      : input_(input), boundaries_(boundaries) {}

  Shape shape() const { return input_.shape(); }
  const Boundaries& boundaries() const { return boundaries_; }

  /// Returns false if the first of two parts needs its channels padded, which would shift the second part's channels.
  bool is_possible() const { return !input_.is_joined() || input_.first.x.shape.c % 4 == 0; }
  std::size_t scratch_bytes() const;
  Source build(void* scratch, const Stream& stream) const;

 private:
  fused::Input input_;
  Boundaries boundaries_;
};

}  // namespace whorl::kernels::tensor_core
