#include <whorl/emulator/errors.h>
#include <whorl/emulator/graphs.h>
#include <whorl/emulator/streams.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <vector>

using namespace whorl::emulator;

struct CUgraph_st {
  /// A captured call on one of the graph's streams, its branch. `events` holds the points that the launch has recorded
  /// so far.
  struct Node {
    std::size_t branch;
    std::function<void(cudaStream_t, std::vector<StreamPoint>& events)> enqueue;
  };
  std::vector<Node> nodes;
  std::vector<std::shared_ptr<void>> retained;
  std::size_t branches = 1;  ///< Branch 0 is the stream on which the capture began.
};

struct CUgraphExec_st {
  CUgraph_st graph;
  int gpu;
};

namespace whorl::emulator {
namespace {

/// For each branch, how many of its calls are known to have completed.
using VectorClock = std::map<std::size_t, std::size_t>;

struct Capture {
  std::size_t branch_of(cudaStream_t stream) const { return std::ranges::find(streams, stream) - streams.begin(); }

  std::uint64_t id;
  std::vector<cudaStream_t> streams;
  std::vector<VectorClock> branch_clocks{1};
  std::vector<VectorClock> event_clocks;
  CUgraph_st graph;
};

thread_local std::unique_ptr<Capture> current;

}  // namespace

bool thread_is_capturing() { return current != nullptr; }

bool is_captured(cudaStream_t stream) { return current && current->branch_of(stream) < current->streams.size(); }

cudaError_t begin_capture(cudaStream_t stream) {
  static std::atomic<std::uint64_t> captures = 0;
  if (current || stream == nullptr) return cudaErrorStreamCaptureUnsupported;
  current = std::make_unique<Capture>(Capture{.id = ++captures, .streams = {stream}});
  return cudaSuccess;
}

cudaError_t end_capture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = nullptr;
  if (!current || current->streams[0] != stream) return cudaErrorStreamCaptureUnmatched;
  const std::unique_ptr<Capture> ended = std::move(current);
  for (std::size_t branch = 1; branch < ended->streams.size(); ++branch) {
    if (ended->branch_clocks[0][branch] == ended->branch_clocks[branch][branch]) continue;
    explain("A capture ended without waiting for a stream that had joined it.");
    return cudaErrorStreamCaptureUnjoined;
  }
  ended->graph.branches = ended->streams.size();
  *graph = new CUgraph_st(std::move(ended->graph));
  return cudaSuccess;
}

void capture_call(cudaStream_t stream, std::function<void(cudaStream_t)> enqueue) {
  const std::size_t branch = current->branch_of(stream);
  ++current->branch_clocks[branch][branch];
  current->graph.nodes.push_back({branch, [enqueue = std::move(enqueue)](cudaStream_t on, auto&) { enqueue(on); }});
}

void capture_retain(std::shared_ptr<void> object) { current->graph.retained.push_back(std::move(object)); }

CapturedEvent capture_event(cudaStream_t stream) {
  const std::size_t branch = current->branch_of(stream);
  current->event_clocks.push_back(current->branch_clocks[branch]);
  current->graph.nodes.push_back({branch, [](cudaStream_t on, auto& events) { events.push_back(end_of(on)); }});
  return {.capture = current->id, .number = current->event_clocks.size() - 1};
}

cudaError_t capture_wait(cudaStream_t stream, CapturedEvent event) {
  if (!current || event.capture != current->id) {
    explain("A stream waited for an event across the boundary of a capture.");
    return cudaErrorStreamCaptureIsolation;
  }
  if (!is_captured(stream)) {
    current->streams.push_back(stream);
    current->branch_clocks.emplace_back();
  }
  const std::size_t branch = current->branch_of(stream);
  for (const auto& [other, calls] : current->event_clocks[event.number]) {
    current->branch_clocks[branch][other] = std::max(current->branch_clocks[branch][other], calls);
  }
  current->graph.nodes.push_back(
      {branch, [event](cudaStream_t on, auto& events) { enqueue_wait(on, events[event.number]); }});
  return cudaSuccess;
}

}  // namespace whorl::emulator

// Parameters are named in this project's style, not as in CUDA's headers.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{.graph = *graph, .gpu = current_gpu()};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  if (gpu_of(stream) != executable->gpu) return cudaErrorInvalidResourceHandle;
  std::vector<cudaStream_t> streams{stream};
  while (streams.size() < executable->graph.branches) streams.push_back(create_stream(executable->gpu));
  std::vector<StreamPoint> events;
  for (const CUgraph_st::Node& node : executable->graph.nodes) node.enqueue(streams[node.branch], events);
  std::for_each(streams.begin() + 1, streams.end(), destroy_stream);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
