#include <whorl/core/check.h>
#include <whorl/io/loading/conditions.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/nn/train/run_identity.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/runs/latent_of.h>
#include <whorl/workflows/runs/run_identity.h>
#include <whorl/workflows/runs/stored_hashes.h>
#include <whorl/workflows/runs/train_usage.h>

#include <algorithm>

namespace whorl::workflows {
namespace {

using OnContinue = Option::OnContinue;

std::string stored_value(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  return found != metadata.end() && !found->second.empty() ? found->second : "none";
}

struct OptionChange {
  std::string name;
  bool is_allowed;
  std::string before;
  std::string after;
};

/// Checkpoints hold only the options that are not free, so only those can differ.
std::vector<OptionChange> option_changes(const Metadata& earlier, const Metadata& now) {
  TrainOptions unused;
  Usage usage = recorded_usage(unused);
  // The data's group goes last, since its defaults follow from the model, and a message should name the cause.
  std::ranges::rotate(usage.groups, usage.groups.begin() + 1);
  std::vector<OptionChange> changes;
  for (const Option* option : usage.options()) {
    const OptionChange change{.name = option->name,
                              .is_allowed = option->on_continue != OnContinue::must_match,
                              .before = stored_value(earlier, dashed(option->name)),
                              .after = stored_value(now, dashed(option->name))};
    // An earlier Whorl did not record the toggles that it lacked.
    if (change.before == "none" && change.after == "false") continue;
    if (option->on_continue != OnContinue::free && change.before != change.after) changes.push_back(change);
  }
  return changes;
}

}  // namespace

bool divides_snapshots(const Metadata& run) { return !run.empty() && !run.contains("whole_snapshots"); }

io::Joining joining_of(const Metadata& run) {
  return run.empty() || run.contains("joins_files") ? io::Joining::series : io::Joining::none;
}

void keep_earlier_defaults(TrainPlan& plan, const Metadata& earlier) {
  plan.is_continued = true;
  plan.divides_snapshots = divides_snapshots(earlier);
  if (earlier.contains("latent_ratio"))
    plan.rate_design = {.ratio = std::strtod(earlier.at("latent_ratio").c_str(), nullptr),
                        .sees_previous = earlier.contains("sees_previous")};
  for (const char* key : {"stack", "design"}) {
    if (earlier.contains(key)) plan.earlier_architecture = nn::architecture_from_text(earlier.at(key));
  }
  if (plan.optimizer.name.empty() && plan.task.name == "next-step")
    plan.optimizer.name = stored_value(earlier, dashed("optimizer"));
  // The starting weights decided this default, and a continued run need not name them.
  if (plan.samples.normalize.empty() && earlier.contains("init_fingerprint"))
    plan.samples.normalize = stored_value(earlier, dashed("normalize"));
  const Usage usage = recorded_usage(plan);
  for (const Option* option : usage.options()) {
    if (option->on_continue != OnContinue::kept || is_given(option->get())) continue;
    const auto stored = earlier.find(dashed(option->name));
    if (stored != earlier.end() && !stored->second.empty()) option->set({stored->second});
  }
}

Metadata with_given_options(TrainOptions options, Metadata earlier) {
  const Usage usage = recorded_usage(options);
  for (const Option* option : usage.options()) {
    const auto stored = earlier.find(dashed(option->name));
    if (stored != earlier.end() && option->get() != Option::Value()) stored->second = to_string(option->get());
  }
  return earlier;
}

Metadata identify_run(const TrainPlan& plan, const nn::Architecture& architecture, const io::Dataset& training,
                      const std::string& fingerprint) {
  Metadata metadata{
      {"data", describe(training)},
      {"data_fingerprint", fingerprint},
      {"latent", fmt::format("{} channels for each {} cells, wrapping round {}", architecture.latent_channels,
                             whorl::to_string(architecture.stride, architecture.dimensions),
                             letters_of(architecture.periodic, training, "no axis"))}};
  if (!plan.divides_snapshots) metadata["whole_snapshots"] = "true";
  if (plan.data.joining == io::Joining::series) metadata["joins_files"] = "true";
  if (plan.rate_design) metadata["latent_ratio"] = fmt::to_string(plan.rate_design->ratio);
  if (plan.rate_design && plan.rate_design->sees_previous) metadata["sees_previous"] = "true";
  if (!architecture.layers.empty()) metadata["stack"] = nn::to_text(architecture);
  if (architecture.task.conditioning.channels() > 0) metadata["design"] = nn::to_text(architecture);
  if (architecture.task.conditioning.channels() > 0)
    metadata["conditions"] = io::detail::Conditions(training, architecture.task.conditioning).fingerprint();
  if (plan.autoencoder) metadata["autoencoder"] = hash_of_weights(autoencoder_file(plan));
  if (!plan.model.init.empty()) metadata["init_fingerprint"] = hash_of_weights(plan.model.init);
  TrainPlan copy = plan;  // the tables need targets that they could write to
  const Usage usage = recorded_usage(copy);
  for (const Option* option : usage.options()) {
    if (option->on_continue != OnContinue::free) metadata[dashed(option->name)] = to_string(option->get());
  }
  return metadata;
}

void require_same_run(const Metadata& earlier, const Metadata& now, const std::string& folder) {
  const auto same = [&](const std::string& key) { return stored_value(earlier, key) == stored_value(now, key); };
  const auto refuse = [&](const std::string& difference) {
    fail<InputError>("{} holds a run {}. Choose another {}, or replace the run with {}.", folder, difference,
                     "out"_option, "overwrite"_option);
  };
  if (!earlier.contains("normalization")) refuse("that whorl train did not start");
  for (const OptionChange& change : option_changes(earlier, now)) {
    if (!change.is_allowed)
      refuse(fmt::format("with {} {}, not {}", OptionName{change.name}, change.before, change.after));
  }
  if (const std::optional<std::string> difference = nn::difference_between(earlier, now)) refuse(*difference);
  if (!same("conditions"))
    refuse(fmt::format("with other values of its {} or {}", "parameters"_option, "inputs"_option));
  if (!same("autoencoder")) refuse(fmt::format("with another {}", "latent-of"_option));
  if (!same("latent")) refuse(fmt::format("of another model, with {}", stored_value(earlier, "latent")));
  if (!same("stack")) refuse("with other targets, or whose filter wraps round other axes");
  if (now.contains("init_fingerprint") && !same("init_fingerprint"))
    refuse(fmt::format("that did not start from this {}", "init"_option));
}

Words changed_options(const Metadata& earlier, const Metadata& now) {
  Words changes;
  for (const OptionChange& change : option_changes(earlier, now)) {
    if (change.is_allowed)
      changes.push_back(fmt::format("{} {} (was {})", OptionName{change.name}, change.after, change.before));
  }
  return changes;
}

}  // namespace whorl::workflows
