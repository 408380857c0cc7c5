// The digests of all the values that a data set selects, from which its fingerprint is made.
#pragma once

#include <whorl/io/select/block.h>
#include <whorl/io/support/input_watch.h>

#include <cstdint>
#include <mutex>

namespace whorl::io::detail {

/// Holds one digest for each field of each block, in that order. Any thread may use it.
///
/// Computing a digest reads all the field's selected values. The digests of large data are therefore also kept in the
/// user's cache folder, under their files' paths and stamps, so that only files that were moved or touched are reread.
class Digests {
 public:
  /// The blocks must outlive this object.
  explicit Digests(std::span<const Block> blocks);

  /// Returns the digests of some of the blocks, and first computes all that are unknown.
  std::vector<std::uint64_t> of(std::span<const Block> blocks);

  /// Returns whether files that have these new stamps are known to hold the same values as before. It rereads them.
  bool still_hold(const InputWatch::Stamps& touched) const;

  // The steps by which ranks share the reading. A field that is not known has the digest 0.

  /// Returns what this object and the cache know.
  std::vector<std::uint64_t> known() const;
  /// Returns one shard's terms of each unknown digest. The terms of all shards add up to that digest.
  std::vector<std::uint64_t> compute(std::span<const std::uint64_t> known, Shard shard) const;
  /// Sets all digests, and with `to_cache` also stores them there.
  void set(std::vector<std::uint64_t> digests, bool to_cache);

 private:
  std::span<const Block> blocks_;
  std::vector<const Field*> fields_;
  mutable std::mutex mutex_;
  std::vector<std::uint64_t> digests_;  // empty until they are known
  mutable std::vector<std::uint64_t> cache_keys_;
};

}  // namespace whorl::io::detail
