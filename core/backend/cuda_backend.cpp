#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <fmt/core.h>
#include <nccl.h>
#include <nvtx3/nvToolsExt.h>
#include <whorl/core/backend/activity.h>
#include <whorl/core/backend/backend.h>
#include <whorl/core/backend/cuda_check.h>

namespace whorl::detail {
namespace {

cudaStream_t as_stream(void* handle) { return static_cast<cudaStream_t>(handle); }
cudaEvent_t as_event(void* handle) { return static_cast<cudaEvent_t>(handle); }

void* memory_or_null(cudaError_t status, void* memory) {
  if (status == cudaErrorMemoryAllocation) {
    static_cast<void>(cudaGetLastError());  // or the next launch would report it
    return nullptr;
  }
  check_cuda(status, "allocating memory");
  return memory;
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int index) : index_(index) {}

  void activate() override { check_cuda(cudaSetDevice(index_), "selecting the GPU"); }

  void* allocate(std::size_t bytes) override {
    activate();
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    return memory_or_null(status, memory);
  }
  void release(void* memory) noexcept override { static_cast<void>(cudaFree(memory)); }

  void* allocate_pinned(std::size_t bytes) override {
    activate();
    void* memory = nullptr;
    const cudaError_t status = cudaMallocHost(&memory, bytes);
    return memory_or_null(status, memory);
  }
  void release_pinned(void* memory) noexcept override { static_cast<void>(cudaFreeHost(memory)); }

  std::size_t available_memory() override {
    activate();
    std::size_t available = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&available, &total), "asking for the free memory");
    return available;
  }

  void copy(void* to, const void* from, std::size_t bytes, void* stream) override {
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, as_stream(stream)), "copying memory");
  }
  void set_bytes(void* to, int value, std::size_t bytes, void* stream) override {
    check_cuda(cudaMemsetAsync(to, value, bytes, as_stream(stream)), "filling memory");
  }

  std::shared_ptr<void> create_stream() override {
    activate();
    cudaStream_t stream = nullptr;
    check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
    return {stream, cudaStreamDestroy};
  }
  void synchronize_stream(void* stream) override {
    ++activity().host_waits;
    check_cuda(cudaStreamSynchronize(as_stream(stream)), "running a stream's work");
  }

  std::shared_ptr<void> create_event(bool timed) override {
    activate();
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreateWithFlags(&event, timed ? cudaEventDefault : cudaEventDisableTiming),
               "creating an event");
    return {event, cudaEventDestroy};
  }
  void record_event(void* event, void* stream) override {
    check_cuda(cudaEventRecord(as_event(event), as_stream(stream)), "recording an event");
  }
  void wait_for_event(void* stream, void* event) override {
    check_cuda(cudaStreamWaitEvent(as_stream(stream), as_event(event), 0), "ordering two streams");
  }
  void synchronize_event(void* event) override {
    activate();
    ++activity().host_waits;
    check_cuda(cudaEventSynchronize(as_event(event)), "waiting for an event");
  }

  double seconds_between(void* start, void* end) override {
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, as_event(start), as_event(end)), "reading its clock");
    return milliseconds / 1e3;
  }

  std::shared_ptr<void> capture(void* stream, const std::function<void()>& enqueue) override {
    // Thread-local, since NCCL's own threads make calls that a global capture forbids.
    check_cuda(cudaStreamBeginCapture(as_stream(stream), cudaStreamCaptureModeThreadLocal), "starting a capture");
    std::exception_ptr failure;
    try {
      enqueue();
    } catch (...) {
      failure = std::current_exception();
    }
    cudaGraph_t graph = nullptr;
    const cudaError_t status = cudaStreamEndCapture(as_stream(stream), &graph);
    const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner(graph, cudaGraphDestroy);
    static_cast<void>(cudaGetLastError());  // or the next launch would report it
    if (failure) std::rethrow_exception(failure);
    check_cuda(status, "capturing a graph");

    cudaGraphExec_t executable = nullptr;
    check_cuda(cudaGraphInstantiate(&executable, graph, 0), "preparing a graph");
    return {executable, cudaGraphExecDestroy};
  }

  void launch_graph(void* graph, void* stream) override {
    ++activity().launches;
    check_cuda(cudaGraphLaunch(static_cast<cudaGraphExec_t>(graph), as_stream(stream)), "launching a graph");
  }

 private:
  int index_;
};

Gpu describe_gpu(int index) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, index), "describing a GPU");
  std::string uuid;
  for (const char byte : properties.uuid.bytes) uuid += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return {.name = properties.name,
          .uuid = uuid,
          .memory_bytes = properties.totalGlobalMem,
          .compute_capability = 10 * properties.major + properties.minor,
          .multiprocessors = properties.multiProcessorCount};
}

}  // namespace

std::unique_ptr<Backend> make_cuda_backend(int index) { return std::make_unique<CudaBackend>(index); }

GpuSurvey survey_gpus() {
  GpuSurvey survey;
  // These are the versions that were loaded, which may differ from those of the build.
  const std::size_t cudnn = cudnnGetVersion();
  int nccl = 0;
  static_cast<void>(ncclGetVersion(&nccl));
  survey.libraries =
      fmt::format("CUDA {}.{}, {}, {}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10,
                  cudnn > 0 ? fmt::format("cuDNN {}.{}.{}", cudnn / 10000, cudnn / 100 % 100, cudnn % 100) : "no cuDNN",
                  nccl > 0 ? fmt::format("NCCL {}.{}", nccl / 10000, nccl / 100 % 100) : "no NCCL");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    survey.why_none = fmt::format("no NVIDIA driver for CUDA {} is installed", CUDART_VERSION / 1000);
  } else if (status != cudaSuccess || count == 0) {
    survey.why_none = cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status);
  } else {
    for (int index = 0; index < count; ++index) survey.gpus.push_back(describe_gpu(index));
  }
  return survey;
}

void push_range(const char* name) { nvtxRangePushA(name); }
void pop_range() { nvtxRangePop(); }

}  // namespace whorl::detail
