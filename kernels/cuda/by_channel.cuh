// Kernels in which a thread keeps to a few channels and walks over cells, so that what it knows of those channels
// stays in registers. Blocks split the cells, so 16 channels still fill the device. Such a kernel is a struct:
//
//   using Args = ...;
//   static constexpr int terms = 2;    // sums by channel; may be 0
//   static Walk walk(const Args&);     // and `supports`, if it does not take every call
//   static auto store(const Args&);    // takes the sums, as in add_up.cuh
//   template <class A> struct Thread {
//     __device__ Thread(const Args&, Index set, Index channel);
//     __device__ void visit(const Args&, Index cell, Index first_value, Sums<A, terms>&) const;
//   };
#pragma once

#include <whorl/kernels/table.h>
#include <whorl/kernels/cuda/access.cuh>
#include <whorl/kernels/cuda/add_up.cuh>
#include <whorl/kernels/cuda/indexing.cuh>

namespace whorl::kernels::cuda {

/// `sets` runs of cells, each summed apart. Results are ordered by set, term and channel.
struct Walk {
  Shape shape;
  Index sets = 1;
  bool wants_sums = true;
  bool ignores_channels = false;  ///< Then any run of values may be a pack, and there is one sum in all.
  int cells_per_thread = 4;       ///< At least, where there are too few to fill the device.
};

template <class A, int Terms>
using Sums = std::array<std::array<typename A::Sum, A::width>, Terms>;

struct WalkPlan {
  WalkPlan(const Walk& walk, int width, int terms, Index resident_blocks)
      : sets(walk.sets),
        channels(walk.ignores_channels ? width : walk.shape.c),
        cells(walk.shape.size() / (sets * channels)),
        blocks_per_set(std::clamp<Index>(resident_blocks / sets, 1,
                                         divide_up(cells * channels / width, walk.cells_per_thread * block_size))),
        partials(walk.wants_sums ? sets * terms * channels * blocks_per_set : 0) {}

  Index sets;
  Index channels;
  Index cells;
  Index blocks_per_set;
  Index partials;
};

/// A block's threads form rows of whole cells, so that neighbouring threads read neighbouring values.
template <class Kernel, class Parameters, class A>
__global__ void __launch_bounds__(block_size, 2)
    by_channel_kernel(const __grid_constant__ Parameters args, WalkPlan plan, double* partials) {
  constexpr int terms = Kernel::terms;
  const int thread = static_cast<int>(threadIdx.x);
  const int columns = static_cast<int>(plan.channels / A::width < block_size ? plan.channels / A::width : block_size);
  const int rows = block_size / columns;
  const Index set = blockIdx.x / static_cast<unsigned>(plan.blocks_per_set);
  const Index block = blockIdx.x - set * plan.blocks_per_set;

  for (Index first_channel = 0; first_channel < plan.channels; first_channel += columns * A::width) {
    const Index channel = first_channel + thread % columns * A::width;
    Sums<A, terms> sums{};
    if (thread < rows * columns && channel < plan.channels) {
      const typename Kernel::template Thread<A> worker(args, set, channel);
      const Index end = (set + 1) * plan.cells;
      for (Index cell = set * plan.cells + block * rows + thread / columns; cell < end;
           cell += plan.blocks_per_set * rows) {
        worker.visit(args, cell, cell * plan.channels + channel, sums);
      }
    }
    if constexpr (terms > 0) {
      if (plan.partials == 0) continue;
      __shared__ typename A::Sum shared[terms][block_size * A::width];
      for (int term = 0; term < terms; ++term) {
        for (int k = 0; k < A::width; ++k) shared[term][thread * A::width + k] = sums[term][k];
      }
      __syncthreads();
      const int span = columns * A::width;
      for (int i = thread; i < terms * span; i += block_size) {
        const int term = i / span;
        const int place = i % span;
        if (first_channel + place >= plan.channels) continue;
        double sum = 0;
        for (int row = 0; row < rows; ++row) sum += shared[term][row * span + place];
        partials[((set * terms + term) * plan.channels + first_channel + place) * plan.blocks_per_set + block] = sum;
      }
      __syncthreads();
    }
  }
}

/// Enters the scalar and the packed variant. Threads get `Parameters`, which the host makes from the arguments.
template <class Kernel, class Parameters = Kernel::Args, int MostWidth = 8>
struct ByChannel {
  using Args = Kernel::Args;

  static int pack_width(const Args& args) { return std::min(MostWidth, packed_width(args.subject().dtype)); }

  template <bool Packed>
  static auto kernel_for(const Args& args) {
    return args.subject().dtype == DType::bfloat16
               ? by_channel_kernel<Kernel, Parameters, Access<Bfloat16, Packed ? MostWidth : 1>>
               : by_channel_kernel<Kernel, Parameters, AccessFor<float, Packed>>;
  }

  template <bool Packed>
  static WalkPlan plan_for(const Args& args) {
    return {Kernel::walk(args), Packed ? pack_width(args) : 1, Kernel::terms,
            blocks_at_once(kernel_for<Packed>(args), args.subject().device)};
  }

  template <bool Packed>
  static void run(const Args& args, const Context& context) {
    const WalkPlan plan = plan_for<Packed>(args);
    auto* partials = static_cast<double*>(context.scratch);
    launch(kernel_for<Packed>(args), {static_cast<unsigned>(plan.sets * plan.blocks_per_set)}, context.stream,
           Parameters(args), plan, partials);
    if constexpr (Kernel::terms > 0) {
      if (plan.partials == 0) return;
      const Index each = plan.blocks_per_set * (Kernel::walk(args).ignores_channels ? plan.channels : 1);
      add_up(plan.partials / each, each, Partials{partials, each}, Kernel::store(args), context.stream);
    }
  }

  template <bool Packed>
  static std::size_t scratch_bytes(const Args& args) {
    return plan_for<Packed>(args).partials * sizeof(double);
  }

  static bool supports(const Args& args) {
    if constexpr (requires { Kernel::supports(args); }) return Kernel::supports(args);
    return true;
  }

  static bool can_pack(const Args& args) {
    const Walk walk = Kernel::walk(args);
    return (walk.ignores_channels ? walk.shape.size() : walk.shape.c) % pack_width(args) == 0 &&
           operands_are_aligned(args) && supports(args);
  }

  Register<Args> one_value{{.name = "scalar",
                            .target = Target::cuda,
                            .run = run<false>,
                            .scratch_bytes = scratch_bytes<false>,
                            .supports = supports}};
  Register<Args> sixteen_bytes{{.name = "packed",
                                .target = Target::cuda,
                                .run = run<true>,
                                .scratch_bytes = scratch_bytes<true>,
                                .supports = can_pack,
                                .preference = 1}};
};

/// The `Thread` of a kernel that needs to remember nothing: it has `visit<A>(args, first_value, sums)`.
template <class Kernel, class A>
struct Forgetful {
  __device__ Forgetful(const Kernel::Args& /*args*/, Index /*set*/, Index /*channel*/) {}

  __device__ void visit(const Kernel::Args& args, Index /*cell*/, Index i, Sums<A, Kernel::terms>& sums) const {
    Kernel::template visit<A>(args, i, sums);
  }
};

}  // namespace whorl::kernels::cuda
