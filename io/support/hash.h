#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>

namespace whorl::io {

/// FNV-1a. It is stored with runs, so it must not depend on the platform as std::hash does.
class Hash {
 public:
  void add(std::uint64_t number) {
    for (unsigned shift = 0; shift < 64; shift += 8) value_ = (value_ ^ ((number >> shift) & 0xffU)) * 0x100000001b3U;
  }
  void add(const std::string& text) {
    add(text.size());
    for (const char letter : text) add(static_cast<unsigned char>(letter));
  }
  void add(std::span<const float> values) {
    for (const float value : values) add(std::bit_cast<std::uint32_t>(value));
  }

  /// A value at a time, for long runs of them. A change to any one still changes the hash.
  void add_quickly(std::span<const float> values) {
    for (const float value : values)
      value_ = std::rotl(value_ ^ std::bit_cast<std::uint32_t>(value), 29) * 0x100000001b3U;
  }
  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0xcbf29ce484222325U;
};

}  // namespace whorl::io
