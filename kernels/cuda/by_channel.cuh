// A template for per-channel kernels and reductions. A thread owns a few channels and loops over cells, so the
// channels' parameters stay in registers. Blocks divide the cells, so even 16 channels fill the device. A kernel is a
// struct:
//
//   using Args = ...;
//   static constexpr int terms = 2;       // the number of sums for each channel; may be 0
//   static CellLoop loop(const Args&);
//   static bool supports(const Args&);    // optional
//   static auto store(const Args&);       // receives the sums, as in reduce.cuh
//   template <class A> struct Thread {    // A is an Access
//     __device__ Thread(const Args&, Index set, Index channel);
//     __device__ void visit(const Args&, Index cell, Index first_value, Sums<A, terms>&) const;
//   };
#pragma once

#include <whorl/kernels/table.h>
#include <whorl/kernels/cuda/access.cuh>
#include <whorl/kernels/cuda/indexing.cuh>
#include <whorl/kernels/cuda/reduce.cuh>

namespace whorl::kernels::cuda {

/// The cells that a kernel visits. They form `sets` equal ranges with separate sums. The sums are ordered by set, term
/// and channel.
struct CellLoop {
  Shape shape;
  Index sets = 1;
  bool wants_sums = true;
  bool ignores_channels = false;  ///< If true, a pack may cross cells, and all channels go into one sum.
  int cells_per_thread = 4;       ///< The least work for a thread, when there are too few cells to fill the device.
};

template <class A, int Terms>
using Sums = std::array<std::array<typename A::Sum, A::width>, Terms>;

/// The launch configuration for a CellLoop.
struct CellLoopPlan {
  CellLoopPlan(const CellLoop& loop, int width, int terms, Index resident_blocks)
      : sets(loop.sets),
        channels(loop.ignores_channels ? width : loop.shape.c),
        cells(loop.shape.size() / (sets * channels)),
        blocks_per_set(std::clamp<Index>(resident_blocks / sets, 1,
                                         divide_up(cells * channels / width, loop.cells_per_thread * block_size))),
        partials(loop.wants_sums ? sets * terms * channels * blocks_per_set : 0) {}

  Index sets;
  Index channels;
  Index cells;
  Index blocks_per_set;
  Index partials;
};

/// A block's threads form rows of whole cells, so that reads coalesce.
template <class Kernel, class Parameters, class A>
__global__ void __launch_bounds__(block_size, 2)
    by_channel_kernel(const __grid_constant__ Parameters args, CellLoopPlan plan, double* partials) {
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

/// Registers a kernel's "scalar" and "packed" variants. The host converts the arguments to the `Parameters` that the
/// threads receive.
template <class Kernel, class Parameters = Kernel::Args, int MaxWidth = 8>
struct ByChannel {
  using Args = Kernel::Args;

  static int pack_width(const Args& args) { return std::min(MaxWidth, packed_width(args.subject().dtype)); }

  template <bool Packed>
  static auto kernel_for(const Args& args) {
    return args.subject().dtype == DType::bfloat16
               ? by_channel_kernel<Kernel, Parameters, Access<Bfloat16, Packed ? MaxWidth : 1>>
               : by_channel_kernel<Kernel, Parameters, AccessFor<float, Packed>>;
  }

  template <bool Packed>
  static CellLoopPlan plan_for(const Args& args) {
    return {Kernel::loop(args), Packed ? pack_width(args) : 1, Kernel::terms,
            blocks_at_once(kernel_for<Packed>(args), args.subject().device)};
  }

  template <bool Packed>
  static void run(const Args& args, const Context& context) {
    const CellLoopPlan plan = plan_for<Packed>(args);
    auto* partials = static_cast<double*>(context.scratch);
    launch(kernel_for<Packed>(args), {static_cast<unsigned>(plan.sets * plan.blocks_per_set)}, context.stream,
           Parameters(args), plan, partials);
    if constexpr (Kernel::terms > 0) {
      if (plan.partials == 0) return;
      const Index each = plan.blocks_per_set * (Kernel::loop(args).ignores_channels ? plan.channels : 1);
      reduce_partials(plan.partials / each, each, Partials{partials, each}, Kernel::store(args), context.stream);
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
    const CellLoop loop = Kernel::loop(args);
    return (loop.ignores_channels ? loop.shape.size() : loop.shape.c) % pack_width(args) == 0 &&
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

/// The `Thread` for a kernel without per-channel state. Such a kernel defines `visit<A>(args, first_value, sums)`.
template <class Kernel, class A>
struct StatelessThread {
  __device__ StatelessThread(const Kernel::Args& /*args*/, Index /*set*/, Index /*channel*/) {}

  __device__ void visit(const Kernel::Args& args, Index /*cell*/, Index i, Sums<A, Kernel::terms>& sums) const {
    Kernel::template visit<A>(args, i, sums);
  }
};

}  // namespace whorl::kernels::cuda
