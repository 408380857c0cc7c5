#include <whorl/emulator/graphs.h>
#include <whorl/emulator/report.h>
#include <whorl/emulator/streams.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <vector>

using namespace whorl::emulator;

struct CUgraph_st {
  /// Enqueues on its lane's stream. Marks are the points that this launch has recorded so far.
  struct Node {
    std::size_t lane;
    std::function<void(cudaStream_t, std::vector<Point>& marks)> enqueue;
  };
  std::vector<Node> nodes;
  std::vector<std::shared_ptr<void>> retained;
  std::size_t lanes = 1;  ///< The first is the stream on which the capture began.
};

struct CUgraphExec_st {
  CUgraph_st graph;
  int gpu;
};

namespace whorl::emulator {
namespace {

/// How many of each lane's calls are known to be done.
using Knowledge = std::map<std::size_t, std::size_t>;

struct Capture {
  std::size_t lane_of(cudaStream_t stream) const { return std::ranges::find(streams, stream) - streams.begin(); }

  std::uint64_t id;
  std::vector<cudaStream_t> streams;
  std::vector<Knowledge> of_lanes{1};
  std::vector<Knowledge> of_marks;
  CUgraph_st graph;
};

thread_local std::unique_ptr<Capture> current;

}  // namespace

bool thread_is_capturing() { return current != nullptr; }

bool is_captured(cudaStream_t stream) { return current && current->lane_of(stream) < current->streams.size(); }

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
  for (std::size_t lane = 1; lane < ended->streams.size(); ++lane) {
    if (ended->of_lanes[0][lane] == ended->of_lanes[lane][lane]) continue;
    explain("A capture ended without waiting for a stream that had joined it.");
    return cudaErrorStreamCaptureUnjoined;
  }
  ended->graph.lanes = ended->streams.size();
  *graph = new CUgraph_st(std::move(ended->graph));
  return cudaSuccess;
}

void capture_call(cudaStream_t stream, std::function<void(cudaStream_t)> enqueue) {
  const std::size_t lane = current->lane_of(stream);
  ++current->of_lanes[lane][lane];
  current->graph.nodes.push_back({lane, [enqueue = std::move(enqueue)](cudaStream_t on, auto&) { enqueue(on); }});
}

void capture_retain(std::shared_ptr<void> object) { current->graph.retained.push_back(std::move(object)); }

Mark capture_mark(cudaStream_t stream) {
  const std::size_t lane = current->lane_of(stream);
  current->of_marks.push_back(current->of_lanes[lane]);
  current->graph.nodes.push_back({lane, [](cudaStream_t on, auto& marks) { marks.push_back(end_of(on)); }});
  return {.capture = current->id, .number = current->of_marks.size() - 1};
}

cudaError_t capture_wait(cudaStream_t stream, Mark mark) {
  if (!current || mark.capture != current->id) {
    explain("A stream waited for an event across the boundary of a capture.");
    return cudaErrorStreamCaptureIsolation;
  }
  if (!is_captured(stream)) {
    current->streams.push_back(stream);
    current->of_lanes.emplace_back();
  }
  const std::size_t lane = current->lane_of(stream);
  for (const auto& [other, calls] : current->of_marks[mark.number]) {
    current->of_lanes[lane][other] = std::max(current->of_lanes[lane][other], calls);
  }
  current->graph.nodes.push_back(
      {lane, [mark](cudaStream_t on, auto& marks) { enqueue_wait(on, marks[mark.number]); }});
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
  while (streams.size() < executable->graph.lanes) streams.push_back(create_stream(executable->gpu));
  std::vector<Point> marks;
  for (const CUgraph_st::Node& node : executable->graph.nodes) node.enqueue(streams[node.lane], marks);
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
