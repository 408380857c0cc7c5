#include <fmt/ranges.h>
#include <whorl/io/loading/timeline.h>
#include <whorl/nn/infer/assessment.h>
#include <whorl/workflows/report/numbers.h>
#include <whorl/workflows/report/skill.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

constexpr Index usual_leads = 20;
constexpr Index most_starts = 16;

Json rollout_json(const nn::TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group,
                  const SkillOptions& options) {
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

/// The mean of only a few frames knows too much about each of them.
Words rivals_of(const Json& skill) {
  Words names = baselines_of(skill);
  if (skill["samples"] < 20) std::erase(names, "mean_field");
  return names;
}

}  // namespace

Json skill_json(const nn::TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group,
                const SkillOptions& options) {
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

Words baselines_of(const Json& skill) {
  Words names;
  for (const auto& [name, entry] : skill.items()) {
    if (entry.contains("vrmse")) names.push_back(name);
  }
  return names;
}

bool beats_baselines(const Json& skill) {
  return std::ranges::all_of(rivals_of(skill), [&](const std::string& name) {
    return skill["vrmse"].get<double>() < 0.99 * skill[name]["vrmse"].get<double>();
  });
}

std::string verdict_on_skill(const Json& skill) {
  if (!std::isfinite(skill["vrmse"].get<double>()))
    return "The VRMSE is not a number here, since the targets do not vary.";
  Words others;
  for (const std::string& name : rivals_of(skill))
    others.push_back(fmt::format("{:.3g} for {}{}", skill[name]["vrmse"].get<double>(),
                                 name == "persistence" ? "" : "the ", label_of(name)));
  return fmt::format(
      "The model {}: its VRMSE{} is {:.3g}, against {}.", beats_baselines(skill) ? "wins" : "does not win",
      skill.contains("rollout") ? " after one step" : "", skill["vrmse"].get<double>(), fmt::join(others, " and "));
}

}  // namespace whorl::workflows
