#include <fmt/format.h>
#include <whorl/io/select/times.h>
#include <whorl/workflows/dynamics/trajectory.h>
#include <whorl/workflows/support/text.h>

namespace whorl::workflows {
namespace {

io::TaskSpec starting_frames_of(const nn::TrainedModel& model) {
  io::TaskSpec task = model.task();
  task.in_time = true;
  task.horizon = 0;
  return task;
}

}  // namespace

Trajectory::Trajectory(const nn::TrainedModel& model, const io::Dataset& data)
    : starts(data, starting_frames_of(model)) {
  for (Index example = 0; example < starts.size(); ++example) {
    if (const Index own = starts.conditioned_steps(example) - 1; own > leads)
      std::tie(start, leads) = std::pair(example, own);
  }
  const std::vector<double> all = io::times_of(data);
  const double span = all.empty() ? 0 : all[sample_at(leads)] - all[sample_at(0)];
  if (span > 0) {
    step = span / static_cast<double>(leads);
    const std::string units = data.blocks().front().times.units;
    unit = units.substr(0, units.find(" since "));
  }
  time_label = unit.empty() ? "time after the start" : fmt::format("time after the start ({})", unit);
  frequency_label = unit.empty() ? "frequency" : fmt::format("frequency (1/{})", as_factor(unit));
}

std::vector<double> Trajectory::times(std::size_t count) const {
  std::vector<double> all(count);
  for (std::size_t i = 0; i < count; ++i) all[i] = static_cast<double>(i + 1) * step;
  return all;
}

}  // namespace whorl::workflows
