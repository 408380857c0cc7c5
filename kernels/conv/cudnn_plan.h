// Builds cuDNN execution plans for a convolution.
#pragma once

#include <whorl/kernels/conv/cudnn_descriptor.h>
#include <whorl/kernels/conv/op.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace whorl::kernels::cudnn {

/// The alignment, in bytes, that plans assume for every operand.
constexpr std::int64_t alignment = 16;

/// cuDNN's catch-all engine. It is offered for every convolution, often ahead of better engines in the fallback list.
constexpr std::int64_t generic_engine = 0;

enum class Direction : std::uint8_t { forward, backward_data, backward_weights };

/// Everything that a plan depends on. Operands have their forward names in all three directions.
struct Problem {
  Direction direction = Direction::forward;
  conv::Window window;
  Shape x;
  Shape w;
  Shape y;
  bool accumulate = false;
  DType dtype = DType::float32;
};

struct Plan {
  Descriptor descriptor;
  std::size_t workspace_bytes = 0;
  std::int64_t engine = 0;  ///< The engine's index, which is unique only within a direction.
};

/// Returns at most `count` plans, from engines that are deterministic and as precise as the problem requires. Engines
/// are taken round-robin in the order of cuDNN's heuristics, so every engine gets a first plan before any gets a
/// second. The generic engine is used only if no other engine has a plan.
std::vector<Plan> make_plans(cudnnHandle_t handle, const Problem& problem, std::size_t count);

/// Enqueues a plan on the handle's stream.
void execute(cudnnHandle_t handle, const Plan& plan, void* x, void* w, void* y, void* workspace);

}  // namespace whorl::kernels::cudnn
