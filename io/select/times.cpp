#include <fmt/format.h>
#include <whorl/io/layouts/names.h>
#include <whorl/io/select/time_units.h>
#include <whorl/io/select/times.h>

#include <algorithm>
#include <cmath>

namespace whorl::io {
namespace detail {
namespace {

/// Returns the first list that passes the test, of those named as times in the object at `path` or a group around it.
const TimeList* nearest_times(std::string path, const Listing& file,
                              const std::function<bool(const std::string&, const TimeList&)>& fits) {
  for (; !file.times.empty(); path.resize(path.rfind('/'))) {
    for (const char* group : {"/", "/scales/", "/dimensions/"}) {
      for (const std::string_view name : time_names) {
        const auto found = file.times.find((path + group).append(name));
        if (found != file.times.end() && fits(found->first, found->second)) return &found->second;
      }
    }
    if (path.empty()) break;
  }
  return nullptr;
}

TimeList part_of(const TimeList& list, const StridedRange& steps, const std::string& file) {
  TimeList part{.units = list.units, .calendar = list.calendar, .rounding = list.rounding, .defect = list.defect};
  for (Index i = steps.first; i <= steps.last() && list.defect.empty(); i += steps.step)
    part.values.push_back(list.values[i]);
  const Index valid = std::ranges::count_if(part.values, [](double time) { return std::isfinite(time); });
  if (valid == std::ssize(part.values)) return part;
  if (valid > 0) part.defect = fmt::format("Some times of {} are missing.", file);
  part.values.clear();
  return part;
}

}  // namespace

const TimeList* times_along(const Array& array, std::size_t axis, const Listing& file) {
  const Index length = array.shape[axis];
  // A solver that is still writing may be a step further with the times, or with the fields.
  const bool is_unfinished = array.completeness != Completeness::whole;
  if (const auto scale = file.times.find(array.dimensions.empty() ? "" : array.dimensions[axis].scale);
      scale != file.times.end()) {
    if (is_unfinished || !scale->second.defect.empty() || std::ssize(scale->second.values) >= length)
      return &scale->second;
  }
  return nearest_times(array.path, file, [&](const std::string& path, const TimeList& list) {
    const Index extra = std::ssize(list.values) - length;
    // PDEBench also lists the time at which its last step ends.
    const bool has_length =
        extra == 0 || (extra == 1 && path.ends_with("/t-coordinate")) || (is_unfinished && extra >= -1);
    return !list.defect.empty() ||
           (has_length && std::ranges::any_of(list.values, [](double time) { return std::isfinite(time); }));
  });
}

TimeList times_of_block(const Block& block, const Listing& file, Index place, Index blocks) {
  const Field& field = block.fields.front();
  const auto axis = std::ranges::find(field.axes, static_cast<int>(block.letters.find('t')), &Field::Axis::letter);
  if (block.letters.find('t') != std::string::npos && axis != field.axes.end()) {
    const TimeList* list = times_along(field.array, axis - field.axes.begin(), file);
    if (list != nullptr && (!list->defect.empty() || std::ssize(list->values) > axis->steps.last()))
      return part_of(*list, axis->steps, file.file);
  }
  if (block.time_steps() > 1) return {};
  const TimeList* list = nearest_times(field.array.path, file, [&](const std::string& /*path*/, const TimeList& one) {
    return !one.defect.empty() || one.values.size() == 1 || std::ssize(one.values) == blocks;
  });
  return list != nullptr ? part_of(*list, {.first = list->values.size() > 1 ? place : 0, .count = 1}, file.file)
                         : TimeList();
}

bool to_common_units(std::span<Block> blocks) {
  const auto first = std::ranges::find_if(blocks, [](const Block& block) { return !block.times.units.empty(); });
  if (first == blocks.end()) return true;
  const TimeList wanted{.units = first->times.units, .calendar = first->times.calendar};
  for (Block& block : blocks) {
    TimeList& times = block.times;
    if (times.units.empty() || (times.units == wanted.units && times.calendar == wanted.calendar)) continue;
    const std::optional<TimeUnits> from = TimeUnits::parse(times.units, times.calendar);
    const std::optional<TimeUnits> to = TimeUnits::parse(wanted.units, wanted.calendar);
    if (!from || !to || from->calendar != to->calendar) return false;
    for (double& time : times.values) time = from->in(*to, time);
    times.rounding *= from->seconds / to->seconds;
    times.units = wanted.units;
    times.calendar = wanted.calendar;
  }
  return true;
}

UsualStep::UsualStep(std::span<const double> times, double rounding) : rounding(rounding) {
  std::vector<double> intervals;
  for (std::size_t i = 1; i < times.size(); ++i) intervals.push_back(times[i] - times[i - 1]);
  if (std::ranges::any_of(intervals, [](double interval) { return interval > 0; }))
    std::erase_if(intervals, [](double interval) { return interval < 0; });
  if (intervals.empty()) return;
  const auto median = intervals.begin() + (std::ssize(intervals) - 1) / 2;
  std::ranges::nth_element(intervals, median);
  step = *median;
}

bool UsualStep::fits(double interval) const {
  return step == 0 || std::abs(interval - step) <= 0.1 * std::abs(step) + rounding;
}

}  // namespace detail

std::vector<double> times_of(const Dataset& data) {
  std::vector<double> times;
  for (const detail::Block& block : data.blocks()) {
    if (block.times.values.empty()) return {};
    const Index inner = block.inner_samples();
    for (Index i = 0; i < block.samples.count; ++i) times.push_back(block.times.values[i / inner % block.time_steps()]);
  }
  const auto first = times.begin() + (data.range().first - data.blocks().front().samples.first);
  return {first, first + data.size()};
}

}  // namespace whorl::io
