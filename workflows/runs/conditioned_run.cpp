#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/loading/conditions.h>
#include <whorl/io/select/reorder.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/workflows/runs/conditioned_run.h>

#include <set>

namespace whorl::workflows {
namespace {

/// A run that starts from other weights must show them each condition as they knew it.
void keep_scales_of(const io::Conditioning& known, io::Conditioning& conditioning) {
  if (known.parameter_names() == conditioning.parameter_names()) conditioning.parameters = known.parameters;
  if (known.inputs == conditioning.inputs) conditioning.input_normalization = known.input_normalization;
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
  const std::vector sorted(distinct.begin(), distinct.end());
  const Index total = std::ssize(sorted);
  require(total >= 3, "{} parameter holds out values that lie between others, so it needs three. The data has {}.",
          "validation-by"_option, total);
  const Index count = std::clamp<Index>(std::llround(fraction * static_cast<double>(total)), 1, total - 2);
  std::set<std::vector<double>> held_out;
  for (Index i = 0; i < count; ++i) held_out.insert(sorted[1 + (2 * i + 1) * (total - 2) / (2 * count)]);
  std::vector<bool> is_held_out(cases.size());
  std::transform(cases.begin(), cases.end(), is_held_out.begin(),
                 [&](const auto& own) { return held_out.contains(own); });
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
  if (plan.earlier_architecture) {
    keep_scales_of(plan.earlier_architecture->task.conditioning, conditioning);
  } else if (plan.autoencoder) {
    keep_scales_of(plan.autoencoder->task().conditioning, conditioning);
  }
}

Words describe_conditioning(const io::Conditioning& conditioning) {
  Words lines;
  for (const auto& [name, lowest, highest, value] : conditioning.parameters) {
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

Words beyond_training(const io::Conditioning& conditioning, const io::Dataset& data) {
  Words warnings;
  for (const auto& [name, lowest, highest, value] : conditioning.parameters) {
    const auto [least, most] =
        std::ranges::minmax(value ? std::vector{*value} : io::detail::parameter_values(data, name));
    // Another file may store the same number as a float32.
    const double slack = 1e-6 * std::max(std::abs(lowest), std::abs(highest));
    if (least >= lowest - slack && most <= highest + slack) continue;
    warnings.push_back(
        fmt::format("Warning: {} = {:g} lies outside the range that the model was trained on, {:g} to {:g}. Its "
                    "results may be far off.",
                    name, most > highest + slack ? most : least, lowest, highest));
  }
  return warnings;
}

}  // namespace whorl::workflows
