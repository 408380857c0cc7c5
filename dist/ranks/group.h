// A group of MPI ranks, with collectives for small values in host memory.
#pragma once

#include <whorl/core/shard.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace whorl::dist {

namespace detail {
struct GroupHandles;
}

/// Ranks that work together. Every rank of a group must make the same calls in the same order. Use a Communicator to
/// send tensors.
class Group {
 public:
  /// How a rank waits for the others. A sleeping rank frees its core for them, but wakes a little late.
  enum class Wait : std::uint8_t { awake, asleep };

  /// Makes a group of this process alone.
  Group() = default;

  int rank() const { return shard_.index; }
  int size() const { return shard_.count; }
  bool is_root() const { return rank() == 0; }
  Shard shard() const { return shard_; }
  /// Returns a number that identifies this rank's host.
  int host() const { return host_; }
  /// Returns whether the ranks run on more than one host. All ranks must call this together.
  bool spans_hosts() const { return max(broadcast(host_) != host_ ? 1 : 0) > 0; }

  /// Returns the group of the ranks that passed the same colour, in their present order, as MPI_Comm_split does.
  Group split(int colour) const;

  /// Runs `work` on each rank. If it throws on any rank, all ranks throw that error, so none is left waiting.
  void agree(const std::function<void()>& work, Wait wait = Wait::awake) const;

  /// Works like `agree`, and returns this rank's result of `work`.
  template <std::invocable Work>
  auto agree_on(const Work& work) const {
    std::unique_ptr<std::invoke_result_t<Work>> result;
    agree([&] { result = std::make_unique<std::invoke_result_t<Work>>(work()); });
    return std::move(*result);
  }

  /// Runs `work` on the root only. If it throws, all ranks throw that error.
  void on_root(const std::function<void()>& work) const;

  /// Returns every rank's values, in rank order. All ranks must pass equally many.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> all_gather(const std::vector<T>& mine) const {
    std::vector<T> all(mine.size() * size());
    all_gather_bytes(std::as_bytes(std::span(mine)), std::as_writable_bytes(std::span(all)));
    return all;
  }

  /// Returns the root's value on every rank.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  T broadcast(T value) const {
    broadcast_bytes(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  std::string broadcast(std::string text) const;
  void broadcast_bytes(std::span<std::byte> bytes) const;

  /// Returns the sum over the ranks. It is added in rank order, so all ranks get the same bits.
  double sum(double mine) const;

  int max(int mine) const;

  /// Returns every rank's text, in rank order.
  std::vector<std::string> all_gather(const std::string& mine) const;

  /// Calls `take(rank, values)` on the root for each rank in order. Lengths may differ. `take` must not throw.
  template <std::ranges::contiguous_range Values, class Take>
  void gather(const Values& mine, const Take& take) const {
    using T = std::ranges::range_value_t<Values>;
    gather_bytes(std::as_bytes(std::span(mine)), [&](int rank, std::span<const std::byte> bytes) {
      take(rank, std::span(reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)));
    });
  }

  const detail::GroupHandles& handles() const { return *handles_; }  ///< For Whorl's own use.

 protected:
  explicit Group(std::shared_ptr<const detail::GroupHandles> handles, int host = 0);

 private:
  friend class World;
  void all_gather_bytes(std::span<const std::byte> mine, std::span<std::byte> all) const;
  void gather_bytes(std::span<const std::byte> mine,
                    const std::function<void(int, std::span<const std::byte>)>& take) const;
  Shard shard_;
  int host_ = 0;
  std::shared_ptr<const detail::GroupHandles> handles_;  // null for a group of one
};

}  // namespace whorl::dist
