// The hash of format version 1, which is kept only to verify what such files store. Those files fix the algorithm,
// which must never change. Everything that is newly written uses Checksum.
//
// `add` computed these stored fields:
// - `data_fingerprint` and `init_fingerprint` in a run's metadata, and the fingerprints of its validation data and of a
//   search's data;
// - `model` in latent files and in an archive's manifest;
// - `made_from` in the files of an output folder;
// - the entries of marks.json;
// - `parameters`, `starts` and `held-out` in the checkpoints of reinforcement learning.
//
// `add_quickly` computed these:
// - the hash of the decoded values in each block of an archive;
// - a checkpoint's `checksum`, together with `add`.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>

namespace whorl::io {

/// 64-bit FNV-1a, over each number, letter or float widened to eight little-endian bytes.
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

  /// A faster variant for long arrays, with one multiplication for each value. It gives other results than `add`.
  void add_quickly(std::span<const float> values) {
    for (const float value : values)
      value_ = std::rotl(value_ ^ std::bit_cast<std::uint32_t>(value), 29) * 0x100000001b3U;
  }
  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0xcbf29ce484222325U;
};

}  // namespace whorl::io
