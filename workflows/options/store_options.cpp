#include <whorl/core/backend/host.h>
#include <whorl/io/store/store.h>
#include <whorl/workflows/options/option.h>
#include <whorl/workflows/options/store_options.h>

#include <algorithm>

namespace whorl::workflows {
namespace {

std::size_t bytes_in(double mebibytes) { return static_cast<std::size_t>(mebibytes * 0x1p20); }

}  // namespace

std::vector<Option> StoreSettings::options() {
  const Limits<double> mebibytes{0.01, 1e7};
  return {text("listen", "ADDRESS", listen,
               "unix://PATH, a PORT of the loopback interface, or HOST:PORT. Default: a Unix socket of its own"),
          number("max-tensor", "MIB", max_tensor, mebibytes, "The largest tensor that is taken. Default: 1024"),
          number("max-memory", "MIB", max_memory, mebibytes,
                 "The most that all tensors in the store take. Default: 2048, or half of what is free"),
          number("max-connections", "N", max_connections, Limits<Index>{1, 1'000'000},
                 "The most clients at a time. Default: 1024")};
}

std::unique_ptr<io::Store> StoreSettings::open(const std::function<void(const std::string&)>& warn) const {
  io::StoreLimits limits;
  if (max_tensor) limits.tensor_bytes = bytes_in(*max_tensor);
  limits.total_bytes = max_memory ? bytes_in(*max_memory) : std::min(limits.total_bytes, host::available_memory() / 2);
  limits.connections = max_connections.value_or(limits.connections);
  auto store = std::make_unique<io::Store>(listen, limits);
  if (!store->warning().empty()) warn(store->warning());
  return store;
}

}  // namespace whorl::workflows
