#include <whorl/core/progress_meter.h>
#include <whorl/core/stream.h>
#include <whorl/workflows/support/timing.h>

#include <algorithm>
#include <cmath>

namespace whorl::workflows {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double Timer::seconds_of(const std::function<void()>& work) const {
  const auto time = [&](Index repeats) {
    const Stopwatch clock;
    for (Index i = 0; i < repeats; ++i) work();
    device.stream().synchronize();
    return clock.seconds() / static_cast<double>(repeats);
  };
  ProgressMeter meter("Timing", timings + 3);
  time(2);
  meter.advance(2);
  const Index repeats = group.broadcast(std::max<Index>(1, std::llround(run_seconds / time(1))));
  meter.advance();
  std::vector<double> times(timings);
  for (double& seconds : times) {
    seconds = time(repeats);
    meter.advance();
  }
  return median(times);
}

}  // namespace whorl::workflows
