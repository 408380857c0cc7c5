#include <whorl/io/loading/targets.h>
#include <whorl/io/loading/task.h>
#include <whorl/io/loading/timeline.h>

namespace whorl::io {

Task Task::regression(const Dataset& data, const std::vector<std::string>& data_sets) {
  const detail::Targets targets(data, data_sets);
  std::vector<Moments> moments(targets.names().size());
  for (Index sample = 0; sample < data.size(); ++sample) {
    for (std::size_t i = 0; i < moments.size(); ++i) {
      const double value = targets.of(sample)[i];
      moments[i].merge({.count = 1, .mean = value, .min = value, .max = value});
    }
  }
  return {.kind = Kind::regress,
          .data_sets = data_sets,
          .targets = targets.names(),
          .target_normalization = Normalization::standard(moments)};
}

Shape Task::target_shape(const Shape& fields) const {
  return has_numeric_targets() ? Shape{.n = fields.n, .c = std::ssize(targets)}
                               : fields.with_channels(fields.c * horizon);
}

Index Task::examples_in(const Dataset& data) const {
  return steps_in_time() ? detail::Timeline(data, span()).windows() : data.size();
}

}  // namespace whorl::io
