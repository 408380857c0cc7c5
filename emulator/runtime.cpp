// The part of the CUDA runtime that Whorl calls.
#include <cuda_runtime_api.h>
#include <whorl/emulator/control.h>
#include <whorl/emulator/device.h>
#include <whorl/emulator/errors.h>
#include <whorl/emulator/graphs.h>
#include <whorl/emulator/memory.h>
#include <whorl/emulator/shared_memory.h>
#include <whorl/emulator/streams.h>
#include <whorl/emulator/threads.h>

#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

using namespace whorl::emulator;

struct CUevent_st {
  StreamPoint point() {
    const std::scoped_lock lock(mutex);
    return recorded;
  }

  int gpu = 0;
  std::mutex mutex;
  StreamPoint recorded;
  CapturedEvent captured;
  std::shared_ptr<std::chrono::steady_clock::time_point> reached;  ///< Null unless the event has timing.
};

namespace {

thread_local cudaError_t last_error = cudaSuccess;

cudaError_t refuse(cudaError_t error, const std::string& why = {}) {
  if (!why.empty()) explain(why);
  return last_error = error;
}

cudaError_t check_gpu(int gpu) {
  if (gpu_count() == 0) return refuse(cudaErrorNoDevice);
  return gpu >= 0 && gpu < gpu_count() ? cudaSuccess : refuse(cudaErrorInvalidDevice);
}

cudaError_t refuse_in_capture(const std::string& call) {
  return refuse(cudaErrorStreamCaptureUnsupported, call + " is not allowed during a capture.");
}

/// The dynamic shared memory that each kernel has opted into, beyond the usual 48 KiB.
std::size_t& shared_limit(const void* kernel) {
  thread_local std::map<const void*, std::size_t> limits;
  return limits.try_emplace(kernel, 48 << 10).first->second;
}

bool within(dim3 size, dim3 limit) {
  return size.x > 0 && size.y > 0 && size.z > 0 && size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}

}  // namespace

void whorl::emulator::launch(dim3 grid, dim3 block, cudaStream_t stream, std::function<void()> body, const void* kernel,
                             std::size_t shared_bytes) {
  if (!within(grid, {0x7fffffff, 65535, 65535}) || !within(block, {1024, 1024, 64}) ||
      block.x * block.y * block.z > 1024) {
    refuse(cudaErrorInvalidConfiguration);
  } else if (shared_bytes > shared_limit(kernel)) {
    refuse(cudaErrorInvalidValue, "A kernel was given more shared memory than it had asked for.");
  } else if (gpu_of(stream) != current_gpu()) {
    refuse(cudaErrorInvalidResourceHandle, "A kernel was launched on a stream of a GPU that is not the current one.");
  } else {
    enqueue(stream, [=, body = std::move(body)] {
      size_dynamic_shared_memory(shared_bytes);
      run_grid(grid, block, body);
    });
  }
}

// Parameters are named in this project's style, not as in CUDA's headers.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorNoDevice: return "no CUDA-capable device is detected";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    case cudaErrorInvalidResourceHandle: return "invalid resource handle";
    case cudaErrorNotReady: return "device not ready";
    case cudaErrorNotSupported: return "operation not supported";
    case cudaErrorStreamCaptureUnsupported: return "operation not permitted when stream is capturing";
    case cudaErrorStreamCaptureUnjoined: return "capturing stream has unjoined work";
    case cudaErrorStreamCaptureIsolation: return "dependency created on uncaptured work in another stream";
    default: return "unrecognized error code";
  }
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (gpu_count() > 0) *count = gpu_count();
  return check_gpu(0);
}

cudaError_t cudaSetDevice(int gpu) {
  const cudaError_t status = check_gpu(gpu);
  if (status == cudaSuccess) current_gpu() = gpu;
  return status;
}

cudaError_t cudaGetDevice(int* gpu) {
  *gpu = current_gpu();
  return check_gpu(*gpu);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu) {
  if (const cudaError_t status = check_gpu(gpu); status != cudaSuccess) return status;
  *properties = {};
  std::string("Emulated GPU (runs on the CPU)").copy(properties->name, sizeof properties->name - 1);
  ("whorl-emulated-" + std::to_string(gpu)).copy(properties->uuid.bytes, sizeof properties->uuid.bytes);
  properties->totalGlobalMem = gpu_capacity;
  properties->major = gpu_model() == Model::t4 ? 7 : 9;
  properties->minor = gpu_model() == Model::t4 ? 5 : 0;
  properties->multiProcessorCount = multiprocessor_count();
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  if (thread_is_capturing()) return refuse_in_capture("cudaDeviceSynchronize");
  finish_all_streams(current_gpu());
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  if (thread_is_capturing()) return refuse_in_capture("cudaMalloc");
  if (const cudaError_t status = check_gpu(current_gpu()); status != cudaSuccess) return status;
  *memory = bytes == 0 ? nullptr : allocate_on_gpu(current_gpu(), bytes);
  return bytes == 0 || *memory != nullptr ? cudaSuccess : refuse(cudaErrorMemoryAllocation);
}

cudaError_t cudaMallocHost(void** memory, std::size_t bytes) {
  if (thread_is_capturing()) return refuse_in_capture("cudaMallocHost");
  if (const cudaError_t status = check_gpu(current_gpu()); status != cudaSuccess) return status;
  *memory = bytes == 0 ? nullptr : allocate_pinned(bytes);
  return bytes == 0 || *memory != nullptr ? cudaSuccess : refuse(cudaErrorMemoryAllocation);
}

cudaError_t cudaFree(void* memory) {
  if (thread_is_capturing()) return refuse_in_capture("cudaFree");
  if (memory == nullptr) return cudaSuccess;
  if (const Location location = locate(memory, 0); location.space == Space::device) {
    finish_all_streams(location.gpu);
    if (release(memory)) return cudaSuccess;
  }
  return refuse(cudaErrorInvalidValue, "cudaFree was given a pointer that is not from cudaMalloc.");
}

cudaError_t cudaFreeHost(void* memory) {
  if (memory == nullptr) return cudaSuccess;
  if (locate(memory, 0).space == Space::pinned) {
    for (int gpu = 0; gpu < gpu_count(); ++gpu) finish_all_streams(gpu);
    if (release(memory)) return cudaSuccess;
  }
  return refuse(cudaErrorInvalidValue, "cudaFreeHost was given a pointer that is not from cudaMallocHost.");
}

cudaError_t cudaMemGetInfo(std::size_t* available, std::size_t* total) {
  *available = gpu_capacity - bytes_in_use(current_gpu());
  *total = gpu_capacity;
  return check_gpu(current_gpu());
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* memory) {
  const Location location = locate(memory, 0);
  *attributes = {.type = cudaMemoryTypeUnregistered, .device = location.gpu};
  if (location.space == Space::pinned) attributes->type = cudaMemoryTypeHost;
  if (location.space == Space::device) attributes->type = cudaMemoryTypeDevice;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  if (kind != cudaMemcpyDefault) return refuse(cudaErrorNotSupported, "Only cudaMemcpyDefault is emulated.");
  if (bytes == 0) return cudaSuccess;
  const Location source = locate(from, bytes);
  const Location target = locate(to, bytes);
  if (to == nullptr || from == nullptr || !source.fits || !target.fits) {
    return refuse(cudaErrorInvalidValue, "A copy of " + std::to_string(bytes) + " bytes overruns an allocation.");
  }
  if (is_captured(stream) && (source.space == Space::pageable || target.space == Space::pageable)) {
    return refuse_in_capture("A copy of pageable memory");
  }
  if (source.space == Space::pageable && target.space == Space::device) {
    // The source is staged before the call returns, but arrives in stream order.
    const auto* first = static_cast<const char*>(from);
    enqueue(stream,
            [to, staged = std::vector(first, first + bytes)] { std::memcpy(to, staged.data(), staged.size()); });
    return cudaSuccess;
  }
  enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  const bool host_to_host = source.space != Space::device && target.space != Space::device;
  if (target.space == Space::pageable || host_to_host) run_until(end_of(stream));
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  if (!is_on_gpu(gpu_of(stream), to, bytes)) {
    return refuse(cudaErrorInvalidValue, "cudaMemsetAsync was given a range that is not in the memory of its GPU.");
  }
  enqueue(stream, [=] { std::memset(to, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  if (flags != cudaStreamNonBlocking) return refuse(cudaErrorNotSupported, "Only non-blocking streams are emulated.");
  *stream = create_stream(current_gpu());
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  destroy_stream(stream);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (thread_is_capturing()) return refuse_in_capture("cudaStreamSynchronize");
  run_until(end_of(stream));
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return try_run_until(end_of(stream)) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (is_captured(stream) || event->captured.capture != 0) return capture_wait(stream, event->captured);
  enqueue_wait(stream, event->point());
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{.gpu = current_gpu()};
  if ((flags & cudaEventDisableTiming) == 0)
    (*event)->reached = std::make_shared<std::chrono::steady_clock::time_point>();
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (gpu_of(stream) != event->gpu) {
    return refuse(cudaErrorInvalidResourceHandle, "An event was recorded on a stream of another GPU.");
  }
  event->captured = is_captured(stream) ? capture_event(stream) : CapturedEvent();
  if (is_captured(stream)) return cudaSuccess;
  if (event->reached) enqueue(stream, [reached = event->reached] { *reached = std::chrono::steady_clock::now(); });
  StreamPoint point = end_of(stream);
  const std::scoped_lock lock(event->mutex);
  event->recorded = std::move(point);
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (thread_is_capturing()) return refuse_in_capture("cudaEventSynchronize");
  run_until(event->point());
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return try_run_until(event->point()) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (!start->reached || !end->reached) return refuse(cudaErrorInvalidResourceHandle, "An event is not timed.");
  *milliseconds = std::chrono::duration<float, std::milli>(*end->reached - *start->reached).count();
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  if (mode != cudaStreamCaptureModeThreadLocal)
    return refuse(cudaErrorNotSupported, "Only thread-local captures are emulated.");
  return begin_capture(stream);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) { return end_capture(stream, graph); }

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/, int /*threads*/,
                                                          std::size_t /*shared_bytes*/) {
  *blocks = 3;
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  const int limit = (gpu_model() == Model::t4 ? 64 : 99) << 10;  // from sm_80 on, sm_86 and sm_89 have the least
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize || value > limit) return refuse(cudaErrorInvalidValue);
  shared_limit(kernel) = value;
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
