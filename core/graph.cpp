#include <whorl/core/backend.h>
#include <whorl/core/graph.h>
#include <whorl/core/stream.h>

namespace whorl {

Graph::Graph(Device device, const std::function<void()>& enqueue) : device_(device) {
  temporaries_ = Pool::of(device).blocks_taken_by(
      [&] { handle_ = detail::backend_of(device).capture(device.stream().native(), enqueue); });
}

void Graph::launch() const { detail::backend_of(device_).launch_graph(handle_.get(), device_.stream().native()); }

}  // namespace whorl
