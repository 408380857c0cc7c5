#include <whorl/io/select/digests.h>
#include <whorl/workflows/data/hash_data.h>

namespace whorl::workflows {

void hash_together(const io::Dataset& data, const dist::Group& group) {
  io::detail::Digests& digests = data.digests();
  std::vector<std::uint64_t> all;
  group.on_root([&] { all = digests.known(); });
  all.resize(group.broadcast(all.size()));
  group.broadcast_bytes(std::as_writable_bytes(std::span(all)));

  std::vector<std::uint64_t> mine;
  group.agree([&] { mine = digests.compute(all, group.shard()); });
  const std::vector<std::uint64_t> terms = group.all_gather(mine);
  for (std::size_t i = 0; i < terms.size(); ++i) all[i % all.size()] += terms[i];
  digests.set(std::move(all), /*to_cache=*/group.is_root());
}

}  // namespace whorl::workflows
