#include <fmt/ranges.h>
#include <fnmatch.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/online/sample_receiver.h>
#include <whorl/io/store/keys.h>

#include <algorithm>
#include <cmath>

namespace whorl::io {
namespace {

using namespace std::chrono_literals;

constexpr float blow_up_factor = 1e4;

float largest_in(const std::vector<Sample>& samples, bool masks) {
  float largest = 0;
  bool has_valid = false;
  for (const Sample& sample : samples) {
    for (const float value : *sample) {
      if (std::isfinite(value)) {
        largest = std::max(largest, std::abs(value));
        has_valid = true;
      } else if (!masks) {
        fail<InputError>("It holds {}. If that marks cells to leave out, give {}.",
                         std::isnan(value) ? "NaN" : "infinity, or more than float32 can", "mask-invalid"_option);
      }
    }
  }
  require(has_valid, "It holds no finite value.");
  return largest;
}

}  // namespace

SampleReceiver::SampleReceiver(TensorMap& tensor_map, ReceiverOptions options)
    : tensor_map_(tensor_map), options_(std::move(options)) {
  detail::check_axes(options_.reading.axes);
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

std::vector<Sample> SampleReceiver::take(Index most) {
  const std::scoped_lock lock(mutex_);
  const auto end = waiting_.begin() + std::min(most, std::ssize(waiting_));
  std::vector<Sample> samples(waiting_.begin(), end);
  waiting_.erase(waiting_.begin(), end);
  return samples;
}

SampleReceiver::Tally SampleReceiver::tally() const {
  const std::scoped_lock lock(mutex_);
  return tally_;
}

void SampleReceiver::fix_range() {
  const std::scoped_lock lock(mutex_);
  is_range_fixed_ = true;
}

Index SampleReceiver::capacity(std::size_t bytes, const SampleShape& shape) {
  constexpr std::size_t bookkeeping_bytes = 96;
  return static_cast<Index>(bytes / (shape.values() * sizeof(float) + bookkeeping_bytes));
}

void SampleReceiver::run(const std::stop_token& stop) {
  const auto is_wanted = [&](const std::string& key) {
    return key != wait_key && fnmatch(options_.keys.c_str(), key.c_str(), 0) == 0;
  };
  while (!stop.stop_requested()) {
    if (options_.holds_back && ask_to_wait_if_full()) {
      std::this_thread::sleep_for(2ms);
      continue;
    }
    const std::optional<TensorMap::Item> item = tensor_map_.take_oldest(is_wanted, 0.05);
    try {
      if (item) admit(unpack(*item->tensor, options_.reading.axes));
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      ++tally_.refused;
      tally_.latest_refusal =
          fmt::format("The tensor '{}' is left out. {}", printable(item ? item->key : ""), error.what());
    }
  }
}

bool SampleReceiver::ask_to_wait_if_full() {
  const std::scoped_lock lock(mutex_);
  const bool is_full =
      !waiting_.empty() && tally_.shape && std::ssize(waiting_) >= capacity(options_.bytes, *tally_.shape);
  try {
    if (!is_full) tensor_map_.take(wait_key);
    if (is_full && !tensor_map_.get(wait_key))
      tensor_map_.put(wait_key, WireTensor::of(std::vector<std::int32_t>{1}, {1}));
  } catch (const OutOfMemory&) {  // NOLINT(bugprone-empty-catch): a full store refuses tensors anyway
  }
  return is_full;
}

void SampleReceiver::admit(const Unpacked& tensor) {
  const std::vector<std::string>& names = options_.reading.fields;
  const SampleShape& shape = tensor.shape;
  require(names.empty() || std::ssize(names) == shape.channels, "With {} {} its channels are {}, but {} names {}.",
          "axes"_option, options_.reading.axes, shape.channels, "fields"_option, names.size());
  const float largest = largest_in(tensor.samples, options_.reading.mask_invalid);

  const std::scoped_lock lock(mutex_);
  const SampleShape first = tally_.shape.value_or(shape);
  require(shape == first, "Its samples are {} x {}, but the first was {} x {}. {} chooses among tensors.",
          shape.channels, to_string(shape.extent), first.channels, to_string(first.extent), "keys"_option);
  const bool is_in_range = !is_range_fixed_ || largest_ == 0 || largest <= blow_up_factor * largest_;
  if (!is_in_range) tally_.out_of_range += std::ssize(tensor.samples);
  require(
      is_in_range,
      "It reaches {:.3g}, and the first samples only {:.3g}. Has its solver blown up? If the flow starts from rest, "
      "send it once it has developed.",
      largest, largest_);
  if (!is_range_fixed_) largest_ = std::max(largest_, largest);
  tally_.shape = shape;
  tally_.accepted += std::ssize(tensor.samples);
  waiting_.insert(waiting_.end(), tensor.samples.begin(), tensor.samples.end());
  for (; !options_.holds_back && std::ssize(waiting_) > capacity(options_.bytes, shape); ++tally_.dropped)
    waiting_.pop_front();
}

}  // namespace whorl::io
