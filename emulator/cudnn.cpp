// cuDNN's graph API. The real library creates every descriptor, and checks tensors, convolutions, operations, graphs
// and variant packs, which it can do without a driver. The rest needs a GPU, and is emulated here. With `Engines::real`
// the library also chooses and plans the engines, from a description of the GPU. Where the real library is absent, as
// in the labs, no graph is supported, so Whorl's own convolutions run.
#include <cudnn.h>
#include <dlfcn.h>
#include <whorl/emulator/control.h>
#include <whorl/emulator/cudnn_engines.h>
#include <whorl/emulator/cudnn_gpus.h>
#include <whorl/emulator/errors.h>
#include <whorl/emulator/streams.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <span>

using namespace whorl::emulator;

struct cudnnContext {
  int gpu = 0;
  cudaStream_t stream = nullptr;
};

namespace {

/// Returns the real cuDNN library, or null if it is absent.
void* real_library() {
  static void* const library = []() -> void* {
    const char* chosen = std::getenv("WHORL_EMULATOR_CUDNN_LIBRARY");  // NOLINT(concurrency-mt-unsafe): none sets it
    const std::string path = chosen != nullptr ? chosen : WHORL_CUDNN_LIBRARY;
    if (path.empty()) return nullptr;
    void* loaded = dlopen(path.c_str(), RTLD_LAZY);
    if (loaded == nullptr) explain("Cannot load " + path + ", so cuDNN offers no engines.");
    return loaded;
  }();
  return library;
}

void* real_symbol(const char* name) {
  void* symbol = real_library() != nullptr ? dlsym(real_library(), name) : nullptr;
  if (symbol == nullptr) fault(std::string("Cannot load ") + name + " from cuDNN.");
  return symbol;
}

#define REAL(function) reinterpret_cast<decltype(&(function))>(real_symbol(#function))

class Records {
 public:
  std::shared_ptr<DescriptorState>& operator[](cudnnBackendDescriptor_t descriptor) {
    const std::scoped_lock lock(mutex_);
    return records_[descriptor];
  }
  void erase(cudnnBackendDescriptor_t descriptor) {
    const std::scoped_lock lock(mutex_);
    records_.erase(descriptor);
  }

 private:
  std::mutex mutex_;
  std::map<cudnnBackendDescriptor_t, std::shared_ptr<DescriptorState>> records_;
};

Records& records() {
  static auto* const instance = new Records;
  return *instance;
}

DescriptorState& record_of(cudnnBackendDescriptor_t descriptor) {
  const std::shared_ptr<DescriptorState>& record = records()[descriptor];
  if (!record) fault("A cuDNN descriptor was used that does not exist.");
  return *record;
}

cudnnStatus_t refuse(const std::string& why) {
  explain(why);
  return CUDNN_STATUS_BAD_PARAM;
}

std::size_t size_of(cudnnBackendAttributeType_t type) {
  switch (type) {
    case CUDNN_TYPE_BOOLEAN: return sizeof(bool);
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR: return sizeof(std::int64_t);
    default: return sizeof(std::int32_t);
  }
}

/// The real library cannot take the emulator's handles and configurations, so their attributes are checked here.
cudnnStatus_t check_attribute(cudnnBackendDescriptor_t descriptor, DescriptorState::Attribute attribute,
                              cudnnBackendAttributeType_t type, std::int64_t count, const void* values) {
  const auto expect = [&](cudnnBackendDescriptorType_t owner, cudnnBackendAttributeType_t expected) {
    const bool right = record_of(descriptor).type == owner && type == expected && count == 1;
    return right ? CUDNN_STATUS_SUCCESS : refuse("cuDNN attribute " + std::to_string(attribute) + " was set wrongly.");
  };
  switch (attribute) {
    case CUDNN_ATTR_OPERATIONGRAPH_HANDLE: return expect(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, CUDNN_TYPE_HANDLE);
    case CUDNN_ATTR_EXECUTION_PLAN_HANDLE: return expect(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_TYPE_HANDLE);
    case CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG:
      if (settings().engines != Engines::real)
        return expect(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR);
      [[fallthrough]];
    default:
      if (real_library() == nullptr) return CUDNN_STATUS_SUCCESS;
      return REAL(cudnnBackendSetAttribute)(descriptor, attribute, type, count, values);
  }
}

cudnnStatus_t finalize_in_library(cudnnBackendDescriptor_t descriptor) {
  if (real_library() != nullptr) return REAL(cudnnBackendFinalize)(descriptor);
  const bool is_graph = record_of(descriptor).type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR;
  return is_graph ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
}

/// Finalises heuristics or a plan in the real library, for the emulated model of GPU.
cudnnStatus_t finalize_for_model([[maybe_unused]] cudnnBackendDescriptor_t descriptor) {
#if CUDNN_VERSION >= 90800
  static void* const gpu = [] {
    // This stays open, or cuDNN would load it afresh for each plan, which takes longer than planning.
    const std::string nvrtc = "libnvrtc.so." + std::to_string(CUDART_VERSION / 1000);
    if (dlopen(std::filesystem::path(WHORL_CUDNN_LIBRARY).replace_filename(nvrtc).c_str(), RTLD_LAZY) == nullptr)
      dlopen(nvrtc.c_str(), RTLD_LAZY);
    const std::string json = describe_for_cudnn(gpu_model());
    cudnnBackendDescriptor_t made = nullptr;
    if (REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &made) != CUDNN_STATUS_SUCCESS ||
        REAL(cudnnBackendSetAttribute)(made, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                       std::ssize(json) + 1, json.c_str()) != CUDNN_STATUS_SUCCESS ||
        REAL(cudnnBackendFinalize)(made) != CUDNN_STATUS_SUCCESS) {
      fault("This cuDNN refuses the description of the GPU in cudnn_gpus.h, whose keys may change with its version.");
    }
    return made;
  }();
  const bool is_plan = record_of(descriptor).type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
  const cudnnStatus_t status = REAL(cudnnBackendSetAttribute)(
      descriptor, is_plan ? CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP : CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
      CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, static_cast<const void*>(&gpu));
  return status == CUDNN_STATUS_SUCCESS ? REAL(cudnnBackendFinalize)(descriptor) : status;
#else
  fault("Planning without a GPU needs cuDNN 9.8 or later.");
#endif
}

cudnnStatus_t finalize_heuristics(cudnnBackendDescriptor_t descriptor) {
  DescriptorState& heuristics = record_of(descriptor);
  const auto graph = heuristics.parts.find(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  if (graph == heuristics.parts.end() || !heuristics.values.contains(CUDNN_ATTR_ENGINEHEUR_MODE) ||
      graph->second->value<cudnnHandle_t>(CUDNN_ATTR_OPERATIONGRAPH_HANDLE) == nullptr) {
    return refuse("cuDNN's heuristics need a mode, and a graph that has a handle.");
  }
  heuristics.engine.is_real = settings().engines == Engines::real;
  return heuristics.engine.is_real ? finalize_for_model(descriptor) : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t finalize_plan(cudnnBackendDescriptor_t descriptor) {
  DescriptorState& plan = record_of(descriptor);
  const auto configuration = plan.parts.find(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  if (configuration == plan.parts.end() || configuration->second->type != CUDNN_BACKEND_ENGINECFG_DESCRIPTOR ||
      !configuration->second->operation || plan.value<cudnnHandle_t>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE) == nullptr) {
    return refuse("A cuDNN plan needs a handle, and a configuration from the heuristics.");
  }
  if (configuration->second->engine.is_real) {
    const cudnnStatus_t status = finalize_for_model(descriptor);
    if (status != CUDNN_STATUS_SUCCESS) return status;
    std::int64_t count = 0;
    return REAL(cudnnBackendGetAttribute)(descriptor, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                                          &count, &plan.workspace_bytes);
  }
  plan.workspace_bytes = workspace_bytes(*configuration->second);
  const bool is_defective = configuration->second->engine.defect == Engine::Defect::never_finalizes;
  return is_defective ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
}

/// The arguments of one cudnnBackendGetAttribute.
struct Query {
  cudnnBackendAttributeType_t type;
  std::int64_t limit;
  std::int64_t* count;
  void* values;

  template <class T>
  cudnnStatus_t answer(cudnnBackendAttributeType_t actual, const std::vector<T>& all) const {
    if (type != actual) return refuse("A cuDNN attribute was read as the wrong type.");
    std::ranges::copy(std::span(all).first(report(std::ssize(all))), static_cast<T*>(values));
    return CUDNN_STATUS_SUCCESS;
  }

  /// Fills the caller's descriptors, one for each engine.
  cudnnStatus_t answer(cudnnBackendDescriptorType_t kind, const std::vector<Engine>& engines,
                       const std::shared_ptr<const DescriptorState>& operation) const {
    if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) return refuse("A cuDNN attribute was read as the wrong type.");
    const std::int64_t filled = report(std::ssize(engines));
    if (limit == 0 && count != nullptr) ++*count;  // the real library's count is only an upper bound, too
    for (std::int64_t i = 0; i < filled; ++i) {
      DescriptorState& target = record_of(static_cast<cudnnBackendDescriptor_t*>(values)[i]);
      if (target.type != kind) return refuse("cuDNN was given the wrong kind of descriptor to fill.");
      target = {.type = kind, .finalized = true, .engine = engines[i], .operation = operation};
    }
    return CUDNN_STATUS_SUCCESS;
  }

  /// Forwards the query to the real library, and records the descriptors that it fills as real.
  cudnnStatus_t pass_on(cudnnBackendDescriptor_t descriptor, DescriptorState::Attribute attribute,
                        const std::shared_ptr<const DescriptorState>& operation) const {
    const cudnnStatus_t status = REAL(cudnnBackendGetAttribute)(descriptor, attribute, type, limit, count, values);
    if (status != CUDNN_STATUS_SUCCESS || type != CUDNN_TYPE_BACKEND_DESCRIPTOR) return status;
    for (std::int64_t i = 0; i < std::min(limit, *count); ++i) {
      DescriptorState& target = record_of(static_cast<cudnnBackendDescriptor_t*>(values)[i]);
      target = {.type = target.type, .finalized = true, .engine = {.is_real = true}, .operation = operation};
    }
    return status;
  }

  /// Returns how many values to write. A limit of zero asks how many there are.
  std::int64_t report(std::int64_t available) const {
    if (count != nullptr) *count = limit == 0 ? available : std::min(limit, available);
    return std::min(limit, available);
  }
};

}  // namespace

// Parameters are named in this project's style, not as in cuDNN's header.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

std::size_t cudnnGetVersion() { return settings().engines == Engines::old ? 90800 : CUDNN_VERSION; }

const char* cudnnGetErrorString(cudnnStatus_t status) { return REAL(cudnnGetErrorString)(status); }

void cudnnGetLastErrorString(char* message, std::size_t size) { REAL(cudnnGetLastErrorString)(message, size); }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext{.gpu = current_gpu()};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t* descriptor) {
  if (real_library() == nullptr) {
    const auto record = std::make_shared<DescriptorState>(DescriptorState{.type = type});
    *descriptor = record.get();
    records()[*descriptor] = record;
    return CUDNN_STATUS_SUCCESS;
  }
  const cudnnStatus_t status = REAL(cudnnBackendCreateDescriptor)(type, descriptor);
  if (status == CUDNN_STATUS_SUCCESS)
    records()[*descriptor] = std::make_shared<DescriptorState>(DescriptorState{.type = type});
  return status;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  records().erase(descriptor);
  return real_library() != nullptr ? REAL(cudnnBackendDestroyDescriptor)(descriptor) : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t attribute,
                                       cudnnBackendAttributeType_t type, std::int64_t count, const void* values) {
  DescriptorState& record = record_of(descriptor);
  if (record.finalized) return refuse("A cuDNN descriptor was changed after it had been finalised.");
  const cudnnStatus_t status = check_attribute(descriptor, attribute, type, count, values);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  if (type == CUDNN_TYPE_DOUBLE || (type == CUDNN_TYPE_BACKEND_DESCRIPTOR && count != 1)) {
    return refuse("cuDNN is emulated for graphs of one operation with float factors.");
  }
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    record.parts[attribute] =
        std::make_shared<DescriptorState>(record_of(*static_cast<const cudnnBackendDescriptor_t*>(values)));
  } else {
    const auto* bytes = static_cast<const char*>(values);
    record.values[attribute].assign(bytes, bytes + count * size_of(type));
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  DescriptorState& record = record_of(descriptor);
  cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
  switch (record.type) {
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR: status = finalize_heuristics(descriptor); break;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR: status = finalize_plan(descriptor); break;
    default: status = finalize_in_library(descriptor);
  }
  record.finalized = status == CUDNN_STATUS_SUCCESS;
  return status;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t attribute,
                                       cudnnBackendAttributeType_t type, std::int64_t limit, std::int64_t* count,
                                       void* values) {
  const DescriptorState& record = record_of(descriptor);
  if (!record.finalized) return CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED;
  const Query query{type, limit, count, values};
  if (record.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR && attribute == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    const auto& operation = record.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
    if (record.engine.is_real) return query.pass_on(descriptor, attribute, operation);
    const auto mode = record.value<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE);
    return query.answer(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, engines_for(*operation, mode), operation);
  }
  if (record.engine.is_real) return query.pass_on(descriptor, attribute, record.operation);
  if (record.type == CUDNN_BACKEND_ENGINE_DESCRIPTOR && attribute == CUDNN_ATTR_ENGINE_GLOBAL_INDEX) {
    return query.answer(CUDNN_TYPE_INT64, std::vector{record.engine.index});
  }
  if (record.type == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR && attribute == CUDNN_ATTR_ENGINECFG_ENGINE) {
    return query.answer(CUDNN_BACKEND_ENGINE_DESCRIPTOR, {record.engine}, record.operation);
  }
  if (record.type == CUDNN_BACKEND_ENGINE_DESCRIPTOR && attribute == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    return query.answer(CUDNN_TYPE_NUMERICAL_NOTE, record.engine.notes);
  }
  if (record.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && attribute == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
    return query.answer(CUDNN_TYPE_INT64, std::vector{record.workspace_bytes});
  }
  return REAL(cudnnBackendGetAttribute)(descriptor, attribute, type, limit, count, values);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan_descriptor,
                                  cudnnBackendDescriptor_t pack_descriptor) {
  const DescriptorState& plan = record_of(plan_descriptor);
  const DescriptorState& pack = record_of(pack_descriptor);
  if (plan.type != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR || !plan.finalized ||
      pack.type != CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR || !pack.finalized) {
    return refuse("cudnnBackendExecute needs a finalised plan and a finalised variant pack.");
  }
  const int gpu = handle->gpu;
  if (gpu != current_gpu() || gpu != gpu_of(handle->stream) ||
      gpu != plan.value(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle)->gpu) {
    return refuse("A cuDNN handle or plan was used with another GPU than the one on which it was made.");
  }
  return execute(plan, pack, gpu, handle->stream);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
