#pragma once

#include <whorl/kernels/fused/op.h>
#include <whorl/kernels/table.h>
#include <whorl/kernels/cuda/indexing.cuh>

namespace whorl::kernels::tensor_core {

/// A boundary as arithmetic, good for up to one length of the axis beyond its edges.
struct Edge {
  static Edge of(Boundary boundary, Index size);

  /// The cell that stands for a place. It lies outside the axis where the boundary is zero.
  constexpr int cell_at(int place) const {
    const int outside = place * sign + (place < 0 ? before : after);
    return static_cast<unsigned>(place) < static_cast<unsigned>(size) ? place : outside;
  }

  int size;
  int sign;
  int before;
  int after;
};

/// A convolution's input in the form that staging.cuh copies. Each part's channels divide by four.
struct Source {
  struct Part {
    fused::Stage stage;
    cuda::Ints doublings;  ///< How often each axis is up-sampled by two, to the nearest cell.
    int first_channel;
  };

  constexpr const Part& part_with(int channel) const { return parts[channel >= parts[1].first_channel ? 1 : 0]; }

  std::array<Part, 2> parts;
  std::array<Edge, 3> edges;
  bool has_boundaries;
  bool changes_values;
  bool divides_by_eight;
};

/// Makes a Source. A stage that interpolates or up-samples by no power of two, or whose channels do not divide by four,
/// first takes a pass through scratch memory.
class SourceBuilder {
 public:
  explicit SourceBuilder(const fused::Input& input, const Boundaries& boundaries = {})
      : input_(input), boundaries_(boundaries) {}

  Shape shape() const { return input_.shape(); }
  const Boundaries& boundaries() const { return boundaries_; }

  /// Padding the first part's channels would move those of the second.
  bool is_possible() const { return !input_.is_joined() || input_.first.x.shape.c % 4 == 0; }
  std::size_t scratch_bytes() const;
  Source build(void* scratch, const Stream& stream) const;

 private:
  fused::Input input_;
  Boundaries boundaries_;
};

}  // namespace whorl::kernels::tensor_core
