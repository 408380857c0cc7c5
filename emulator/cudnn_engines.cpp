#include <whorl/core/bfloat16.h>
#include <whorl/emulator/control.h>
#include <whorl/emulator/convolution.h>
#include <whorl/emulator/cudnn_engines.h>
#include <whorl/emulator/errors.h>
#include <whorl/emulator/memory.h>
#include <whorl/emulator/streams.h>

#include <algorithm>
#include <limits>

namespace whorl::emulator {
namespace {

using Defect = Engine::Defect;

struct Attributes {
  Convolution::Result result;
  DescriptorState::Attribute x, w, y, window, alpha, beta;
};

const Attributes* attributes_of(const DescriptorState& operation) {
  static constexpr Attributes forward{Convolution::Result::y,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA};
  static constexpr Attributes data{Convolution::Result::x,
                                   CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                                   CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                                   CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                                   CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                                   CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                                   CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA};
  static constexpr Attributes filter{Convolution::Result::w,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA};
  switch (operation.type) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR: return &forward;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR: return &data;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR: return &filter;
    default: return nullptr;
  }
}

/// Reads one number per axis. A two-dimensional problem gets `depth` for the axis that it lacks.
template <std::size_t axes>
std::array<std::int64_t, axes> read_axes(const DescriptorState& record, DescriptorState::Attribute attribute,
                                         std::int64_t depth) {
  auto numbers = record.list<std::int64_t>(attribute);
  if (numbers.size() + 1 == axes) numbers.insert(numbers.end() - 2, depth);
  std::array<std::int64_t, axes> result{};
  if (numbers.size() == axes) std::ranges::copy(numbers, result.begin());
  return result;
}

Operand read_operand(const DescriptorState& tensor) {
  return {.size = read_axes<5>(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, 1),
          .stride = read_axes<5>(tensor, CUDNN_ATTR_TENSOR_STRIDES, 0)};
}

Convolution read_convolution(const DescriptorState& operation, const Attributes& names) {
  const DescriptorState& window = operation.part(names.window);
  return {.result = names.result,
          .x = read_operand(operation.part(names.x)),
          .w = read_operand(operation.part(names.w)),
          .y = read_operand(operation.part(names.y)),
          .stride = read_axes<3>(window, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 1),
          .dilation = read_axes<3>(window, CUDNN_ATTR_CONVOLUTION_DILATIONS, 1),
          .padding = read_axes<3>(window, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 0),
          .alpha = operation.value(names.alpha, 1.0F),
          .beta = operation.value(names.beta, 0.0F)};
}

cudnnDataType_t type_of(const DescriptorState& tensor) {
  return tensor.value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE);
}

/// Returns whether the operation is an ungrouped cross-correlation in 2D or 3D, all in float32 or all in bfloat16.
bool is_emulated(const DescriptorState& operation) {
  const Attributes* names = attributes_of(operation);
  if (names == nullptr) return false;
  const cudnnDataType_t type = type_of(operation.part(names->x));
  if (type != CUDNN_DATA_FLOAT && type != CUDNN_DATA_BFLOAT16) return false;
  if (type != type_of(operation.part(names->w)) || type != type_of(operation.part(names->y))) return false;
  const DescriptorState& window = operation.part(names->window);
  const Convolution convolution = read_convolution(operation, *names);
  return window.value<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) == CUDNN_DATA_FLOAT &&
         window.value<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION &&
         convolution.x.size[1] > 0 && convolution.x.size[1] == convolution.w.size[1];
}

bool is_usable(const void* data, std::int64_t bytes, std::int64_t alignment, int gpu) {
  return is_on_gpu(gpu, data, bytes) && reinterpret_cast<std::uintptr_t>(data) % alignment == 0;
}

std::int64_t span_of(const Operand& operand) {
  std::int64_t span = 1;
  for (int axis = 0; axis < 5; ++axis) span += (operand.size[axis] - 1) * operand.stride[axis];
  return span;
}

/// Computes on copies: widened from bfloat16, or with the inputs cut to TF32's ten bits.
void compute_rounded(Convolution convolution, bool is_bfloat16) {
  const std::array operands{&convolution.y, &convolution.x, &convolution.w};
  Operand& result = *operands[static_cast<int>(convolution.result)];
  void* const destination = result.data;
  std::array<std::vector<float>, 3> copies;
  for (std::size_t i = 0; i < 3; ++i) {
    Operand& operand = *operands[i];
    const auto* narrow = reinterpret_cast<const Bfloat16*>(operand.data);
    if (is_bfloat16) {
      copies[i].assign(narrow, narrow + span_of(operand));
    } else if (&operand != &result) {
      copies[i].assign(operand.data, operand.data + span_of(operand));
      for (float& value : copies[i]) value = std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & 0xffffe000U);
    } else {
      continue;
    }
    operand.data = copies[i].data();
  }
  compute(convolution);
  if (!is_bfloat16) return;
  std::transform(result.data, result.data + span_of(result), static_cast<Bfloat16*>(destination),
                 [](float value) { return Bfloat16(value); });
}

/// Gives the operand the address that the variant pack holds for the tensor's id. Returns whether the address is valid.
bool bind(Operand& operand, const DescriptorState& tensor, const DescriptorState& pack, int gpu) {
  const auto ids = pack.list<std::int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto pointers = pack.list<float*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  const std::size_t position =
      std::ranges::find(ids, tensor.value<std::int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID)) - ids.begin();
  if (position == ids.size() || ids.size() != pointers.size()) return false;
  operand.data = pointers[position];
  return is_usable(operand.data, span_of(operand) * (type_of(tensor) == CUDNN_DATA_FLOAT ? 4 : 2),
                   tensor.value<std::int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 1), gpu);
}

}  // namespace

std::vector<Engine> engines_for(const DescriptorState& operation, cudnnBackendHeurMode_t mode) {
  const Engines offered = settings().engines;
  if (offered == Engines::none || !is_emulated(operation)) return {};
  std::vector<Engine> engines{
      {{CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC}, Defect::wrong_results},
      {{CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS}, Defect::wrong_results},
      {{CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION}, Defect::wrong_results},
      {{CUDNN_NUMERICAL_NOTE_WINOGRAD, CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4}, Defect::wrong_results},
      {{CUDNN_NUMERICAL_NOTE_FFT}, Defect::wrong_results},
      {{}, Defect::never_finalizes},
      {{}, Defect::huge_workspace}};
  for (std::size_t i = 0; i < engines.size(); ++i) engines[i].index = 1 + static_cast<std::int64_t>(i);
  engines.push_back({{CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP}, Defect::wrong_results, 0});
  if (offered != Engines::fallback || mode == CUDNN_HEUR_MODE_FALLBACK) {
    // As in the real lists, an engine's configurations may all stand before the next engine.
    engines.push_back({{CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP, CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, Defect::none, 10});
    engines.push_back({{CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP}, Defect::never_finalizes, 11});
    engines.insert(engines.end(), 2, {{CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP}, Defect::none, 11});
    engines.push_back({{CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP}, Defect::none, 12});
  }
  return engines;
}

std::int64_t workspace_bytes(const DescriptorState& configuration) {
  if (configuration.engine.defect == Defect::huge_workspace) return 8 * gpu_capacity;
  // The size differs between problems, so that reusing another plan's workspace size is caught.
  const DescriptorState& operation = *configuration.operation;
  std::int64_t bytes = sizeof(float);
  for (const std::int64_t size : read_convolution(operation, *attributes_of(operation)).w.size) bytes *= size;
  return bytes;
}

cudnnStatus_t execute(const DescriptorState& plan, const DescriptorState& pack, int gpu, cudaStream_t stream) {
  const DescriptorState& configuration = plan.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const DescriptorState& operation = *configuration.operation;
  const Attributes& names = *attributes_of(operation);
  Convolution convolution = read_convolution(operation, names);
  if (!bind(convolution.x, operation.part(names.x), pack, gpu) ||
      !bind(convolution.w, operation.part(names.w), pack, gpu) ||
      !bind(convolution.y, operation.part(names.y), pack, gpu)) {
    explain("A cuDNN operand is missing, is misaligned, or does not lie within an allocation on the GPU.");
    return CUDNN_STATUS_BAD_PARAM;
  }
  void* workspace = pack.value<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  const std::int64_t bytes = plan.workspace_bytes;
  if (bytes > 0 && !is_usable(workspace, bytes, 16, gpu)) {
    explain("A cuDNN plan was not given the " + std::to_string(bytes) + " bytes of workspace that it asked for.");
    return CUDNN_STATUS_BAD_PARAM;
  }
  if (configuration.engine.defect == Defect::wrong_results) convolution.alpha = std::numeric_limits<float>::quiet_NaN();
  const bool is_bfloat16 = type_of(operation.part(names.x)) == CUDNN_DATA_BFLOAT16;
  const bool rounds =
      is_bfloat16 || std::ranges::count(configuration.engine.notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
  enqueue(stream, [=] {
    std::fill_n(static_cast<unsigned char*>(workspace), bytes, 0xff);
    rounds ? compute_rounded(convolution, is_bfloat16) : compute(convolution);
  });
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace whorl::emulator
