#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/loading/conditions.h>
#include <whorl/io/loading/timeline.h>
#include <whorl/io/select/data_files.h>
#include <whorl/io/select/reorder.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/workflows/runs/conditioned_run.h>

#include <set>

namespace whorl::workflows {
namespace {

/// A run that starts from other weights must show them each condition as they knew it. They know nothing of a parameter
/// that had only one value.
void keep_scales_of(const io::Conditioning& known, io::Conditioning& conditioning) {
  if (known.inputs == conditioning.inputs) conditioning.input_normalization = known.input_normalization;
  if (known.parameter_names() != conditioning.parameter_names()) return;
  for (std::size_t i = 0; i < known.parameters.size(); ++i) {
    const io::Parameter& earlier = known.parameters[i];
    io::Parameter& own = conditioning.parameters[i];
    if (earlier.lowest < earlier.highest)
      std::tie(own.lowest, own.highest) = std::pair(earlier.lowest, earlier.highest);
  }
}

/// Narrows each range to the samples that a window steps from, since a short trajectory has none.
void keep_to_windows(const io::Dataset& training, io::TaskSpec& spec) {
  const io::detail::Timeline timeline(training, spec.span());
  for (io::Parameter& parameter : spec.conditioning.parameters) {
    const std::vector<double> values = io::detail::parameter_values(training, parameter.name);
    std::vector<double> seen;
    for (Index window = 0; window < timeline.windows(); ++window) {
      for (Index step = spec.history - 1; step < spec.history + spec.horizon - 1; ++step)
        seen.push_back(values[timeline.sample(window, step * spec.stride)]);
    }
    const auto [least, most] = std::ranges::minmax(seen);
    parameter = {.name = parameter.name, .lowest = least, .highest = most, .trained = {least, most}};
  }
}

/// Returns the cases but for one at each end of each parameter's range, so that training keeps those ranges.
std::vector<std::vector<double>> inner_cases(const std::set<std::vector<double>>& all) {
  std::set<std::vector<double>> ends{*all.begin(), *all.rbegin()};
  for (std::size_t i = 1; i < all.begin()->size(); ++i) {
    const auto value = [i](const std::vector<double>& own) { return own[i]; };
    if (value(std::ranges::min(all, {}, value)) < value(std::ranges::min(ends, {}, value)))
      ends.insert(std::ranges::min(all, {}, value));
    if (value(std::ranges::max(all, {}, value)) > value(std::ranges::max(ends, {}, value)))
      ends.insert(std::ranges::max(all, {}, value));
  }
  std::vector<std::vector<double>> inner;
  std::ranges::set_difference(all, ends, std::back_inserter(inner));
  return inner;
}

}  // namespace

io::Dataset open_without_inputs(const TrainOptions& options, std::vector<io::detail::Listing> files) {
  const auto is_input = [&](const io::detail::Array& array) {
    return std::ranges::any_of(options.task.inputs,
                               [&](const std::string& name) { return name == array.field() || name == array.path; });
  };
  for (io::detail::Listing& file : files) {
    if (options.data.fields.empty()) std::erase_if(file.arrays, is_input);
  }
  return {options.data, std::move(files)};
}

io::Dataset ordered_for_validation(const TrainOptions& options, const io::Dataset& all) {
  const double fraction = options.samples.validation.value_or(0.1);
  if (options.samples.validation_by != "parameter" || fraction == 0 || !options.samples.val_data.empty()) return all;
  require(!options.task.parameters.empty(), "{} parameter needs {}.", "validation-by"_option, "parameters"_option);
  std::vector<std::vector<double>> cases(all.size());
  for (const std::string& name : options.task.parameters) {
    for (Index sample = 0; const double value : io::detail::parameter_values(all, name))
      cases[sample++].push_back(value);
  }
  const std::set distinct(cases.begin(), cases.end());
  const Index total = std::ssize(distinct);
  require(total >= 3, "{} parameter holds out values that lie between others, so it needs three. The data has {}.",
          "validation-by"_option, total);
  const std::vector<std::vector<double>> inner = inner_cases(distinct);
  require(!inner.empty(), "{} parameter finds no case inside the range of the others. Give {} instead.",
          "validation-by"_option, "val-data"_option);
  const Index count = std::clamp<Index>(std::llround(fraction * static_cast<double>(total)), 1, std::ssize(inner));
  std::set<std::vector<double>> held_out;
  for (Index i = 0; i < count; ++i) held_out.insert(inner[(2 * i + 1) * std::ssize(inner) / (2 * count)]);
  std::vector<bool> is_held_out(cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) is_held_out[i] = held_out.contains(cases[i]);
  return io::detail::with_last(all, is_held_out);
}

void resolve_conditioning(TrainPlan& plan, const io::Dataset& all, const io::Dataset& training) {
  const TrainOptions::Task& task = plan.task;
  if (task.parameters.empty() && task.inputs.empty()) return;
  const bool is_surrogate = !plan.task_spec.target_is_input();
  require(is_surrogate || task.inputs.empty(), "{} are for surrogates. An autoencoder restores all that it sees.",
          "inputs"_option);
  const nn::ModelKind* kind = nn::find_model(plan.model.name);
  require(plan.model.name == "cae" || (is_surrogate && (kind == nullptr || kind->has_backbone)),
          "{} {} takes no {} or {} for this task.", "model"_option, plan.model.name, "parameters"_option,
          "inputs"_option);
  require(!plan.model.target_vrmse, "{} cannot go with {}.", "target-vrmse"_option, "parameters"_option);
  io::Conditioning& conditioning = plan.task_spec.conditioning;
  conditioning = io::Conditioning::of(training, task.parameters, task.inputs);
  const io::detail::Conditions of_validation_too(all, conditioning);
  if (plan.task_spec.steps_in_time()) keep_to_windows(training, plan.task_spec);
  if (plan.is_continued && plan.earlier_architecture &&
      plan.earlier_architecture->task.conditioning.parameter_names() == task.parameters)
    conditioning.parameters = plan.earlier_architecture->task.conditioning.parameters;
  if (plan.earlier_architecture) {
    keep_scales_of(plan.earlier_architecture->task.conditioning, conditioning);
  } else if (plan.autoencoder) {
    keep_scales_of(plan.autoencoder->task().conditioning, conditioning);
  }
}

Words describe_conditioning(const io::Conditioning& conditioning) {
  Words lines;
  for (const io::Parameter& parameter : conditioning.parameters) {
    const std::string& name = parameter.name;
    const auto [lowest, highest] = parameter.trained;
    lines.push_back(
        lowest < highest
            ? fmt::format("Given:   {}, from {:g} to {:g}", name, lowest, highest)
            : fmt::format("Warning: {} is {:g} in all the training data, so the model cannot learn what it does.", name,
                          lowest));
  }
  if (!conditioning.inputs.empty())
    lines.push_back(
        fmt::format("Given:   {}, which the model sees and does not predict", fmt::join(conditioning.inputs, ", ")));
  return lines;
}

std::string describe_values(const Words& parameters, const io::Dataset& data) {
  Words parts;
  for (const std::string& name : parameters) {
    const std::vector<double> all = io::detail::parameter_values(data, name);
    Words values;
    for (const double value : std::set(all.begin(), all.end())) values.push_back(fmt::format("{:g}", value));
    parts.push_back(fmt::format("{} = {}", name, io::detail::list_some(values, 5)));
  }
  return fmt::to_string(fmt::join(parts, " and "));
}

std::string beyond_training(const io::Parameter& parameter, const std::vector<double>& values) {
  const auto [lowest, highest] = parameter.trained;
  const auto [least, most] = std::ranges::minmax(values);
  // Another file may store the same number as a float32.
  const double slack = 1e-6 * std::max(std::abs(lowest), std::abs(highest));
  if (least >= lowest - slack && most <= highest + slack) return "";
  return fmt::format(
      "{} = {:g} lies outside the range that the model was trained on, {:g} to {:g}. Its results may be far off.",
      parameter.name, most > highest + slack ? most : least, lowest, highest);
}

Words beyond_training(const io::Conditioning& conditioning, const io::Dataset& data) {
  Words warnings;
  for (const io::Parameter& parameter : conditioning.parameters) {
    const std::string warning = beyond_training(parameter, io::detail::parameter_values(data, parameter));
    if (!warning.empty()) warnings.push_back("Warning: " + warning);
  }
  return warnings;
}

}  // namespace whorl::workflows
