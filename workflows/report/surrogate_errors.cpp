#include <fmt/ranges.h>
#include <whorl/io/loading/timeline.h>
#include <whorl/nn/infer/assessment.h>
#include <whorl/workflows/report/flow_statistics.h>
#include <whorl/workflows/report/surrogate_errors.h>
#include <whorl/workflows/support/json.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

constexpr Index usual_leads = 20;
constexpr Index most_starts = 16;

Json rollout_json(const nn::TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group,
                  const SurrogateSampling& options) {
  const io::Task& task = model.network->architecture().task;
  const Index frames = (io::detail::Timeline(data, 1).longest() - 1) / task.stride + 1;
  const Index leads = options.leads.value_or(std::min(frames - task.history, usual_leads));
  const Index starts = std::clamp<Index>(options.most_examples / 4, 1, most_starts);
  const std::vector<nn::Method> methods =
      nn::assess(model, data, device, group, {.leads = leads, .most_examples = starts});
  Json json{{"starts", methods.front().leads.front().samples}};
  for (Index lead = 0; lead < leads; ++lead) {
    json["lead"].push_back(lead + 1);
    for (const nn::Method& method : methods) json[method.name].push_back(method.leads[lead].overall.vrmse());
  }
  return json;
}

/// Leaves out the mean field if there are few samples, since each of them then has a large share in that mean.
Words fair_baselines(const Json& scores) {
  Words names = baselines_of(scores);
  if (scores["samples"] < 20) std::erase(names, "mean_field");
  return names;
}

}  // namespace

Json surrogate_errors_json(const nn::TrainedModel& model, const io::Dataset& data, Device device,
                           const dist::Group& group, const SurrogateSampling& options) {
  const io::Task& task = model.network->architecture().task;
  const bool regresses = task.kind == io::Task::Kind::regress;
  Json json{{"task", io::task_names[static_cast<std::size_t>(task.kind)]}};
  for (const nn::Method& method : nn::assess(model, data, device, group, {.most_examples = options.most_examples})) {
    const Json errors = errors_json(method.leads.front(), regresses ? task.targets : data.channels());
    (method.name == "model" ? json : json[method.name]).update(errors);
  }
  if (task.kind == io::Task::Kind::next_step) json["rollout"] = rollout_json(model, data, device, group, options);
  return json;
}

Words baselines_of(const Json& scores) {
  Words names;
  for (const auto& [name, entry] : scores.items()) {
    if (entry.contains("vrmse")) names.push_back(name);
  }
  return names;
}

bool beats_baselines(const Json& scores) {
  return std::ranges::all_of(fair_baselines(scores), [&](const std::string& name) {
    return scores["vrmse"].get<double>() < 0.99 * scores[name]["vrmse"].get<double>();
  });
}

std::string surrogate_verdict(const Json& scores) {
  if (!std::isfinite(scores["vrmse"].get<double>()))
    return "The VRMSE is not a number here, since the targets do not vary.";
  Words others;
  for (const std::string& name : fair_baselines(scores))
    others.push_back(fmt::format("{:.3g} for {}{}", scores[name]["vrmse"].get<double>(),
                                 name == "persistence" ? "" : "the ", label_of(name)));
  return fmt::format(
      "The model {}: its VRMSE{} is {:.3g}, against {}.", beats_baselines(scores) ? "wins" : "does not win",
      scores.contains("rollout") ? " after one step" : "", scores["vrmse"].get<double>(), fmt::join(others, " and "));
}

}  // namespace whorl::workflows
