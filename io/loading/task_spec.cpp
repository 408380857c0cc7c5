#include <whorl/io/loading/targets.h>
#include <whorl/io/loading/task_spec.h>
#include <whorl/io/loading/timeline.h>

namespace whorl::io {

TaskSpec TaskSpec::regression(const Dataset& data, const std::vector<std::string>& data_sets) {
  const detail::Targets targets(data, data_sets);
  std::vector<Moments> moments(targets.names().size());
  for (Index sample = 0; sample < data.size(); ++sample) {
    for (std::size_t i = 0; i < moments.size(); ++i) {
      const double value = targets.of(sample)[i];
      moments[i].merge({.count = 1, .mean = value, .min = value, .max = value});
    }
  }
  return {.data_sets = data_sets, .targets = targets.names(), .target_normalization = Normalization::standard(moments)};
}

std::string TaskSpec::name() const {
  if (steps_in_time()) return "next-step";
  if (filters_input()) return "defilter";
  return has_numeric_targets() ? "regress" : "autoencode";
}

Shape TaskSpec::target_shape(const Shape& fields) const {
  return has_numeric_targets() ? Shape{.n = fields.n, .c = std::ssize(targets)}
                               : fields.with_channels(fields.c * horizon);
}

Index TaskSpec::examples_in(const Dataset& data) const {
  return steps_in_time() ? detail::Timeline(data, span()).windows() : data.size();
}

}  // namespace whorl::io
