// An uninitialised, cache-aligned byte buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>

namespace whorl::io::detail {

/// The buffer starts on a cache line. At the allocator's usual offset, 16 bytes into a page, reading a file into it is
/// five times slower on some processors.
struct Bytes {
  struct Release {
    std::byte* block;
    void operator()(std::byte* /*start*/) const { ::operator delete(block); }
  };

  Bytes() = default;
  // Aligned by hand: glibc does not reuse the blocks of its own aligned allocations, and so grows without bound.
  explicit Bytes(std::size_t size) : size(size) {
    constexpr std::size_t line = 64;
    auto* const block = static_cast<std::byte*>(::operator new(size + line - 1));
    data = {block + (line - reinterpret_cast<std::uintptr_t>(block) % line) % line, Release{block}};
  }

  std::span<std::byte> span() const { return {data.get(), size}; }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data.get());
  }

  std::unique_ptr<std::byte, Release> data;
  std::size_t size = 0;
};

}  // namespace whorl::io::detail
