#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <span>

namespace whorl::io::detail {

/// Memory that is not cleared first. It starts on a cache line: where the allocator would put it, 16 bytes into a page,
/// some processors' kernels copy a file into it five times as slowly.
struct Bytes {
  static constexpr std::align_val_t alignment{64};
  struct Release {
    void operator()(std::byte* memory) const { ::operator delete(memory, alignment); }
  };

  Bytes() = default;
  explicit Bytes(std::size_t size) : data(static_cast<std::byte*>(::operator new(size, alignment))), size(size) {}

  std::span<std::byte> span() const { return {data.get(), size}; }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data.get());
  }

  std::unique_ptr<std::byte, Release> data;
  std::size_t size = 0;
};

}  // namespace whorl::io::detail
