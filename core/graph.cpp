#include <whorl/core/backend/backend.h>
#include <whorl/core/graph.h>
#include <whorl/core/stream.h>

#include <algorithm>

namespace whorl {
namespace {

using Resources = std::vector<std::shared_ptr<const void>>;

/// The resources of the graph that the calling thread is capturing.
thread_local Resources* being_retained = nullptr;

}  // namespace

struct Graph::Recording {
  Resources retained;
  std::shared_ptr<void> claim;
  std::shared_ptr<void> handle;  // last, so that it is destroyed before what it retains
};

Graph::Graph(Device device, const std::function<void()>& enqueue)
    : device_(device), recording_(std::make_shared<Recording>()) {
  being_retained = &recording_->retained;
  const std::unique_ptr<Resources*, void (*)(Resources**)> stop(&being_retained,
                                                                [](Resources** list) { *list = nullptr; });
  const Pool::BorrowScope borrowing(device);
  Pool& pool = Pool::of(device);
  temporaries_ = pool.blocks_taken_by(
      [&] { recording_->handle = detail::backend_of(device).capture(device.stream().native(), enqueue); });
  recording_->claim = pool.claim(temporaries_);
}

void Graph::launch() const {
  detail::backend_of(device_).launch_graph(recording_->handle.get(), device_.stream().native());
}

void Graph::retain(std::shared_ptr<const void> resource) {
  if (being_retained != nullptr && std::ranges::count(*being_retained, resource) == 0)
    being_retained->push_back(std::move(resource));
}

Tensor Graph::borrow_memory(Device device, const std::function<Tensor()>& work) {
  if (!device.is_cuda()) return work();
  Tensor result = [&] {
    const Pool::BorrowScope borrowing(device);
    return work();
  }();
  if (!result.defined() || result.device() != device) return result;
  Tensor kept = result.sibling(result.shape());
  copy(kept, result, device.stream());
  return kept;
}

}  // namespace whorl
