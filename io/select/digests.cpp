#include <whorl/core/progress_meter.h>
#include <whorl/io/select/digest_cache.h>
#include <whorl/io/select/digests.h>
#include <whorl/io/storage/array_digest.h>
#include <whorl/io/support/workers.h>

#include <algorithm>
#include <atomic>

namespace whorl::io::detail {
namespace {

/// Returns the shard's terms of each field's digest, and 0 for a null field. `stamps` replace those that were listed.
std::vector<std::uint64_t> read_digests(std::span<const Field* const> fields, Shard shard,
                                        const InputWatch::Stamps& stamps = {}) {
  // Invalid values are hashed as NaN, since it is for the readers of samples to refuse them.
  ArrayReader reader(/*masks=*/true, /*cache_bytes=*/Index{64} << 20);
  for (const auto& [file, stamp] : stamps) reader.watch().add(file, stamp);

  std::vector<std::pair<std::size_t, DigestPieces>> wanted;
  Indices ends;  // the number of pieces up to and including each wanted field
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i] == nullptr) continue;
    wanted.emplace_back(i, DigestPieces(fields[i]->array, fields[i]->selected()));
    ends.push_back((ends.empty() ? 0 : ends.back()) + wanted.back().second.size());
  }
  std::vector<std::uint64_t> sums(fields.size());
  if (wanted.empty()) return sums;

  const Range mine = shard.part_of(ends.back());
  ProgressMeter meter("Hashing the data", mine.count);
  parallel_for(mine.count, [&](Index i) {
    const auto end = std::ranges::upper_bound(ends, mine.first + i);
    const auto& [field, pieces] = wanted[end - ends.begin()];
    std::atomic_ref(sums[field]) += pieces.digest(mine.first + i - (*end - pieces.size()), reader);
    meter.advance();
  });
  return sums;
}

}  // namespace

Digests::Digests(std::span<const Block> blocks) : blocks_(blocks) {
  for (const Block& block : blocks) {
    for (const Field& field : block.fields) fields_.push_back(&field);
  }
}

std::vector<std::uint64_t> Digests::of(std::span<const Block> blocks) {
  std::unique_lock lock(mutex_);
  if (digests_.empty()) {
    lock.unlock();
    std::vector<std::uint64_t> all = known();
    std::ranges::transform(all, compute(all, {}), all.begin(), std::plus());
    set(std::move(all), /*to_cache=*/true);
    lock.lock();
  }
  const Index fields = std::ssize(blocks.front().fields);
  const auto first = digests_.begin() + (blocks.data() - blocks_.data()) * fields;
  return {first, first + std::ssize(blocks) * fields};
}

bool Digests::still_hold(const InputWatch::Stamps& touched) const {
  const std::scoped_lock lock(mutex_);
  if (digests_.empty()) return false;
  InputWatch::Stamps stamps = touched;
  std::vector<const Field*> suspects(fields_.size());
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    const Array& array = fields_[i]->array;
    if (!touched.contains(array.file) && array.sources.empty()) continue;
    suspects[i] = fields_[i];
    stamps.try_emplace(array.file, stamp_of(array.file));
  }
  try {
    const std::vector<std::uint64_t> now = read_digests(suspects, {}, stamps);
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      if (suspects[i] != nullptr && now[i] != digests_[i]) return false;
    }
    return true;
  } catch (const InputError&) {
    return false;
  }
}

std::vector<std::uint64_t> Digests::known() const {
  const std::scoped_lock lock(mutex_);
  if (!digests_.empty()) return digests_;
  cache_keys_ = digest_keys(fields_);  // before any value is read, so that a later change makes the keys stale
  return cached_digests(fields_, cache_keys_);
}

std::vector<std::uint64_t> Digests::compute(std::span<const std::uint64_t> known, Shard shard) const {
  std::vector<const Field*> unknown = fields_;
  for (std::size_t i = 0; i < unknown.size(); ++i) {
    if (known[i] != 0) unknown[i] = nullptr;
  }
  return read_digests(unknown, shard);
}

void Digests::set(std::vector<std::uint64_t> digests, bool to_cache) {
  std::unique_lock lock(mutex_);
  if (!digests_.empty()) return;
  digests_ = std::move(digests);
  lock.unlock();  // neither list changes from now on
  if (to_cache) cache_digests(fields_, cache_keys_, digests_);
}

}  // namespace whorl::io::detail
