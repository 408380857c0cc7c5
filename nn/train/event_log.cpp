// The file is a run of TFRecords, each an Event in protobuf's wire format. Three kinds of field are all that it needs.
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/nn/train/event_log.h>

#include <bit>
#include <chrono>
#include <cstring>

namespace whorl::nn {
namespace {

template <class Number>
std::string bytes_of(Number number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(Number)>>(number);
  return {bytes.begin(), bytes.end()};
}

/// Castagnoli's CRC, rotated and shifted as TFRecords have it.
std::string checksum(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1U ^ ((crc & 1U) != 0 ? 0x82f63b78U : 0);
  }
  return bytes_of(std::rotr(~crc, 15) + 0xa282ead8U);
}

std::string framed(const std::string& event) {
  const std::string length = bytes_of(std::uint64_t{event.size()});
  return length + checksum(length) + event + checksum(event);
}

constexpr std::size_t frame_before = 12;
constexpr std::size_t frame_after = 4;

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  return bytes + static_cast<char>(number);
}

std::string integer_field(unsigned field, Index value) { return varint(field << 3U) + varint(value); }

template <class Number>
std::string real_field(unsigned field, Number value) {
  return varint(field << 3U | (sizeof(Number) == 8 ? 1U : 5U)) + bytes_of(value);
}

std::string nested_field(unsigned field, std::string_view bytes) {
  return varint(field << 3U | 2U) + varint(bytes.size()) + std::string(bytes);
}

/// The step comes first, where `step_of` looks for it.
std::string event(Index step, const std::string& what) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  return framed(integer_field(2, step) + real_field(1, now.count()) + what);
}

Index step_of(std::string_view event) {
  std::uint64_t step = 0;
  for (std::size_t i = 1; i < std::min<std::size_t>(event.size(), 9); ++i) {
    const auto byte = static_cast<unsigned char>(event[i]);
    step |= std::uint64_t{byte & 0x7fU} << (7 * (i - 1));
    if (byte < 0x80) break;
  }
  return static_cast<Index>(step);
}

/// How many bytes hold whole events up to that step.
std::size_t length_up_to(const std::string& file, Index last_step) {
  std::size_t end = 0;
  while (file.size() - end >= frame_before + frame_after) {
    std::uint64_t length = 0;
    std::memcpy(&length, &file[end], sizeof(length));
    const std::string event = file.substr(end + frame_before, length);
    if (const std::string whole = framed(event);
        file.compare(end, whole.size(), whole) != 0 || step_of(event) > last_step)
      break;
    end += frame_before + length + frame_after;
  }
  return end;
}

}  // namespace

EventLog::EventLog(const std::filesystem::path& folder, Index steps_taken)
    : path_(folder / "events.out.tfevents.whorl") {
  std::string kept = steps_taken > 0 && std::filesystem::exists(path_) ? io::read_text(path_) : "";
  kept.resize(length_up_to(kept, steps_taken));
  io::write_atomically(path_, kept.empty() ? event(0, nested_field(3, "brain.Event:2")) : kept);
  file_.open(path_, std::ios::app | std::ios::binary);
}

void EventLog::log(std::string_view tag, Index step, double value) {
  const std::string scalar = nested_field(1, tag) + real_field(2, static_cast<float>(value));
  if (!(file_ << event(step, nested_field(5, nested_field(1, scalar))) << std::flush))
    fail("Cannot write to {}. Is the disk full?", path_.string());
}

}  // namespace whorl::nn
