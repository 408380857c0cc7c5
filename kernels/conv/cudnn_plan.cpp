#include <fmt/core.h>
#include <whorl/core/backend/activity.h>
#include <whorl/core/standard_streams.h>
#include <whorl/kernels/conv/cudnn_plan.h>

#include <algorithm>
#include <array>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

namespace whorl::kernels::cudnn {
namespace {

constexpr std::int64_t x_id = 1;
constexpr std::int64_t w_id = 2;
constexpr std::int64_t y_id = 3;

/// Each direction has its own names for the same attributes.
struct OperationNames {
  cudnnBackendDescriptorType_t type;
  Descriptor::Attribute convolution, x, w, y, alpha, beta;
};

constexpr std::array<OperationNames, 3> names_by_direction{{
    {.type = CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     .convolution = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     .x = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     .w = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     .y = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     .alpha = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     .beta = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {.type = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     .convolution = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     .x = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
     .w = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     .y = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     .alpha = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     .beta = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {.type = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     .convolution = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     .x = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
     .w = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     .y = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     .alpha = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     .beta = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

/// Winograd's and Fourier transforms round more than a plain sum.
constexpr std::array excluded_notes{CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS,
                                    CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION, CUDNN_NUMERICAL_NOTE_WINOGRAD,
                                    CUDNN_NUMERICAL_NOTE_FFT};

/// Returns the padding after each axis. cuDNN rounds the size of y down, so up to `stride` paddings give the same y,
/// and symmetric padding has the most engines. Returns nothing if y stops a whole stride or more before the end of x.
std::optional<Extent> padding_after(const Problem& problem) {
  Extent after{};
  for (int axis = 0; axis < 3; ++axis) {
    const Index stride = problem.window.stride[axis];
    const Index before = problem.window.padding[axis];
    const Index reach = (problem.y.space()[axis] - 1) * stride + problem.w.space()[axis];
    const Index least = reach - before - problem.x.space()[axis];
    after[axis] = std::clamp(before, least, least + stride - 1);
    if (after[axis] < 0) return std::nullopt;
  }
  return after;
}

/// Planes have more engines as two-dimensional problems.
int space_axes(const Problem& problem) {
  return problem.x.d == 1 && problem.w.d == 1 && problem.y.d == 1 && problem.window.padding[0] == 0 ? 2 : 3;
}

std::vector<Index> last(int axes, const Extent& extent) { return {extent.end() - axes, extent.end()}; }

/// Dimensions go in N, C, D, H, W order; the strides say that channels are last.
Descriptor describe_tensor(const Shape& shape, DType dtype, int axes, std::int64_t id) {
  std::vector<Index> dimensions{shape.n, shape.c, shape.d, shape.h, shape.w};
  std::vector<Index> strides{shape.offset(1, 0, 0, 0), 1, shape.offset(0, 1, 0, 0), shape.offset(0, 0, 1, 0), shape.c};
  if (axes == 2) {
    dimensions.erase(dimensions.begin() + 2);
    strides.erase(strides.begin() + 2);
  }
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, dtype == DType::bfloat16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, dimensions)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment)
      .finalize();
}

Descriptor describe_window(const conv::Window& window, const Extent& after, int axes) {
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Index{axes})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, last(axes, window.padding))
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, last(axes, after))
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, last(axes, {1, 1, 1}))
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, last(axes, window.stride))
      .finalize();
}

Descriptor describe_operation(const Problem& problem, const Extent& after) {
  const OperationNames& names = names_by_direction[static_cast<int>(problem.direction)];
  const int axes = space_axes(problem);
  return Descriptor(names.type)
      .set(names.x, describe_tensor(problem.x, problem.dtype, axes, x_id))
      .set(names.w, describe_tensor(problem.w, problem.dtype, axes, w_id))
      .set(names.y, describe_tensor(problem.y, problem.dtype, axes, y_id))
      .set(names.convolution, describe_window(problem.window, after, axes))
      .set(names.alpha, 1.0F)
      .set(names.beta, problem.accumulate ? 1.0F : 0.0F)
      .finalize();
}

/// Engine configurations, the most promising first.
std::vector<Descriptor> suggestions(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
  Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph).set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
  if (!heuristics.try_to_finalize()) return {};
  return heuristics.get_descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                                    heuristics.count_descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS));
}

bool is_exact_enough(const Descriptor& engine, const Problem& problem) {
  const auto notes =
      engine.get<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  // With float32 operands, tensor cores mean TF32.
  const bool strict = problem.dtype == DType::float32 && !problem.window.tf32;
  if (strict && std::ranges::count(notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0) return false;
  return std::ranges::find_first_of(notes, excluded_notes) == notes.end();
}

/// Allows room to copy the operands into another layout, but not for im2col. The limit does not depend on the free
/// memory, so that every run chooses the same engine.
std::size_t workspace_limit(const Problem& problem) {
  constexpr std::size_t budget = std::size_t{256} << 20;
  return budget + 4 * size_of(problem.dtype) * (problem.x.size() + problem.w.size() + problem.y.size());
}

/// An engine, with those of its configurations (tile sizes and the like) that are yet to be tried, the best first.
struct Engine {
  std::int64_t index;
  cudnnBackendHeurMode_t mode;  ///< The first mode that suggested the engine. Later modes repeat its configurations.
  std::deque<Descriptor> configurations;
};

std::vector<Engine> suitable_engines(const Descriptor& graph, const Problem& problem) {
  std::vector<Engine> engines;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& configuration : suggestions(graph, mode)) {
      const Descriptor engine =
          configuration.get_descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
      const std::int64_t index = engine.get<std::int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 1).at(0);
      if (!is_exact_enough(engine, problem)) continue;
      const auto known = std::ranges::find(engines, index, &Engine::index);
      if (known == engines.end()) {
        engines.push_back({index, mode, {configuration}});
      } else if (known->mode == mode) {
        known->configurations.push_back(configuration);
      }
    }
  }
  return engines;
}

/// Consumes the engine's configurations until cuDNN can plan one within the workspace limit, and returns that plan.
std::optional<Plan> next_plan(Engine& engine, cudnnHandle_t handle, const Problem& problem) {
  while (!engine.configurations.empty()) {
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine.configurations.front())
        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle);
    engine.configurations.pop_front();
    if (!plan.try_to_finalize()) continue;
    const std::size_t workspace_bytes = plan.get<std::int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 1).at(0);
    if (workspace_bytes <= workspace_limit(problem)) return Plan{plan, workspace_bytes, engine.index};
  }
  return std::nullopt;
}

std::vector<Plan> plans_in_turn(std::vector<Engine> engines, cudnnHandle_t handle, const Problem& problem,
                                std::size_t count) {
  std::vector<Plan> plans;
  while (!engines.empty()) {
    for (Engine& engine : engines) {
      if (const std::optional<Plan> plan = next_plan(engine, handle, problem)) plans.push_back(*plan);
      if (plans.size() == count) return plans;
    }
    std::erase_if(engines, [](const Engine& engine) { return engine.configurations.empty(); });
  }
  return plans;
}

/// Warns the first time that cuDNN is too old.
bool is_too_old_for(const Problem& problem) {
  const std::size_t version = cudnnGetVersion();
  if (version >= 91500 || problem.dtype != DType::bfloat16 || space_axes(problem) != 3) return false;
  static std::once_flag warned;
  std::call_once(warned, [&] {
    print_message(
        "Warning: cuDNN {}.{} is not used for bf16 convolutions of volumes, which versions before 9.15 are "
        "reported to get wrong. Whorl's own kernels run instead, and may be much slower on wide layers. "
        "Install cuDNN 9.15 or later, or choose the precision tf32.",
        version / 10000, version / 100 % 100);
  });
  return true;
}

}  // namespace

std::vector<Plan> make_plans(cudnnHandle_t handle, const Problem& problem, std::size_t count) {
  if (is_too_old_for(problem)) return {};
  const std::optional<Extent> after = padding_after(problem);
  if (!after) return {};
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, describe_operation(problem, *after))
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle);
  if (!graph.try_to_finalize()) return {};

  std::vector<Engine> engines = suitable_engines(graph, problem);
  const auto generic =
      std::ranges::stable_partition(engines, [](const Engine& e) { return e.index != generic_engine; });
  const std::vector<Plan> plans = plans_in_turn({engines.begin(), generic.begin()}, handle, problem, count);
  return plans.empty() ? plans_in_turn({generic.begin(), generic.end()}, handle, problem, 1) : plans;
}

void execute(cudnnHandle_t handle, const Plan& plan, void* x, void* w, void* y, void* workspace) {
  const std::vector pointers{x, w, y};
  const std::vector ids{x_id, w_id, y_id};
  Descriptor operands(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  operands.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, pointers)
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace)
      .finalize();
  ++detail::activity().launches;
  check(cudnnBackendExecute(handle, plan.descriptor.native(), operands.native()), "cudnnBackendExecute");
}

}  // namespace whorl::kernels::cudnn
