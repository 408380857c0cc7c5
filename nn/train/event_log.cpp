// An event file is a series of TFRecords, each of which holds one of TensorFlow's Event messages.
#include <fmt/format.h>
#include <isa-l/crc.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/nn/train/event_log.h>

#include <array>
#include <bit>
#include <chrono>
#include <cstring>
#include <protozero/pbf_builder.hpp>
#include <protozero/pbf_message.hpp>

namespace whorl::nn {
namespace {

// The numbers of the fields in TensorFlow's event.proto and summary.proto.
// NOLINTBEGIN(performance-enum-size): protozero needs this type
enum class EventField : protozero::pbf_tag_type { wall_time = 1, step = 2, file_version = 3, summary = 5 };
enum class SummaryField : protozero::pbf_tag_type { value = 1 };
enum class ValueField : protozero::pbf_tag_type { tag = 1, simple_value = 2 };
// NOLINTEND(performance-enum-size)

template <class Number>
std::string bytes_of(Number number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(Number)>>(number);
  return {bytes.begin(), bytes.end()};
}

/// Returns the CRC-32C, masked as TFRecords store it.
std::string masked_crc(std::string bytes) {
  const std::uint32_t crc =
      ~crc32_iscsi(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size()), ~0U);
  return bytes_of(std::rotr(crc, 15) + 0xa282ead8U);
}

constexpr std::size_t record_header_size = 12;
constexpr std::size_t record_footer_size = 4;

std::string as_record(const std::string& event) {
  const std::string length = bytes_of(std::uint64_t{event.size()});
  return length + masked_crc(length) + event + masked_crc(event);
}

/// Returns the record of an event at the current time, whose other field is a string or a serialised message.
std::string event_record(Index step, EventField field, const std::string& content) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  std::string bytes;
  protozero::pbf_builder<EventField> event(bytes);
  event.add_int64(EventField::step, step);
  event.add_double(EventField::wall_time, now.count());
  event.add_bytes(field, content);
  return as_record(bytes);
}

std::string scalar_summary(std::string_view tag, double number) {
  std::string bytes;
  {  // the nested message is complete only once its builder is destroyed
    protozero::pbf_builder<SummaryField> summary(bytes);
    protozero::pbf_builder<ValueField> value(summary, SummaryField::value);
    value.add_string(ValueField::tag, tag.data(), tag.size());
    value.add_float(ValueField::simple_value, static_cast<float>(number));
  }
  return bytes;
}

Index step_of_event(const std::string& bytes) {
  protozero::pbf_message<EventField> event(bytes);
  return event.next(EventField::step, protozero::pbf_wire_type::varint) ? event.get_int64() : 0;
}

/// Returns how many bytes at the start of the file hold intact events up to `last_step`.
std::size_t length_up_to(const std::string& file, Index last_step) {
  std::size_t end = 0;
  while (file.size() - end >= record_header_size + record_footer_size) {
    std::uint64_t length = 0;
    std::memcpy(&length, &file[end], sizeof(length));
    const std::string event = file.substr(end + record_header_size, length);
    const std::string record = as_record(event);
    if (file.compare(end, record.size(), record) != 0 || step_of_event(event) > last_step) break;
    end += record.size();
  }
  return end;
}

/// TensorBoard reads a folder's files in the order of their names.
std::filesystem::path event_file(const std::filesystem::path& folder, int number) {
  return folder / (number == 0 ? "events.out.tfevents.whorl" : fmt::format("events.out.tfevents.whorl.{:06}", number));
}

/// A TensorBoard that is running keeps each file open, and reads on from where it was. So no file is replaced, and if
/// one must be cut, the events go on in a new one.
io::LogFile open_events(const std::filesystem::path& folder, Index last_step) {
  int files = 0;
  bool is_last_whole = false;
  for (; std::filesystem::exists(event_file(folder, files)); ++files) {
    const std::string events = last_step > 0 ? io::read_text(event_file(folder, files)) : "";
    const std::size_t kept = length_up_to(events, last_step);
    is_last_whole = kept > 0 && kept == events.size();
    if (kept < events.size()) std::filesystem::resize_file(event_file(folder, files), kept);
  }
  for (; last_step == 0 && files > 0; --files) std::filesystem::remove(event_file(folder, files - 1));
  if (is_last_whole) return io::LogFile(event_file(folder, files - 1));
  return {event_file(folder, files), event_record(0, EventField::file_version, "brain.Event:2")};
}

}  // namespace

EventLog::EventLog(const std::filesystem::path& folder, Index steps_taken) : file_(open_events(folder, steps_taken)) {}

void EventLog::log(std::string_view tag, Index step, double value) {
  file_.append(event_record(step, EventField::summary, scalar_summary(tag, value)));
}

}  // namespace whorl::nn
