// The hash of everything that Whorl writes or compares: xxHash's 64-bit XXH3, with the seed 0.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace whorl::io {

/// XXH3 of all the bytes that are added, however they are divided among the calls.
class Checksum {
 public:
  Checksum();

  /// Adds the bytes, or the floats' bytes, as they are.
  Checksum& add(std::span<const std::byte> bytes);
  Checksum& add(std::span<const float> values) { return add(std::as_bytes(values)); }
  /// Adds eight little-endian bytes.
  Checksum& add(std::uint64_t number);
  /// Adds the text's length as a number and then its bytes, so that "ab", "c" differs from "a", "bc".
  Checksum& add(std::string_view text);

  std::uint64_t value() const;
  /// Returns the value as 16 hexadecimal digits, as `xxhsum -H3` prints it.
  std::string hex() const;

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const;
  };
  std::unique_ptr<XXH3_state_s, Free> state_;
};

/// Returns `Checksum().add(bytes).value()`, and allocates nothing.
std::uint64_t checksum_of(std::span<const std::byte> bytes);

}  // namespace whorl::io
