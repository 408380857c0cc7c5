#include <whorl/core/check.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/runs/conditioned_run.h>
#include <whorl/workflows/runs/scaling.h>
#include <whorl/workflows/runs/task.h>
#include <whorl/workflows/support/text.h>
#include <whorl/workflows/train/run_summary.h>

namespace whorl::workflows {

void RunSummary::say(const Context& context) const {
  if (reservoir)
    context.say(
        fmt::format("Stream:  a reservoir for {}, which starts with the data below", count_of(*reservoir, "sample")));
  context.say(fmt::format("Data:    {}{}", describe(data.training),
                          data.validation ? fmt::format(", and {} for validation", data.validation->size()) : ""));
  if (const Index measured = measured_samples(plan, data.training);
      !plan.is_continued && measured < data.training.size()) {
    context.say(fmt::format("         Its statistics are those of {} of them. {} sets how many.", measured,
                            "stats-samples"_option));
  }
  if (data.validation && data.validation->unordered() != nullptr)
    context.say(fmt::format("         Validation has {}.", describe_values(plan.task.parameters, *data.validation)));
  if (!data.validation) {
    context.say(
        fmt::format("         Nothing is held out, so the model will be that of the last step. {} gives other "
                    "snapshots to validate on.",
                    "val-data"_option));
  }
  if (const auto advice = storage_warning(data.training, plan.batch.size.value_or(1)); advice && !plan.batch.no_shuffle)
    context.say("Warning: " + *advice);
  const nn::Architecture& architecture = model.network->architecture();
  for (const std::string& line : task_of(model).introduce(plan.task_spec, data.training)) context.say(line);
  for (const std::string& line : describe_conditioning(architecture.task.conditioning)) context.say(line);
  context.say(fmt::format(
      "Model:   {}, {}{} parameters", plan.model.name,
      architecture.has_latent() ? fmt::format("{:.3g}:1, ", architecture.ratio(data.training.smallest_extent())) : "",
      weights));
  if (const std::optional<Extent> crop = plan.crop_extent()) {
    context.say(fmt::format(
        "Crops:   {} at random places{}{}", whorl::to_string(*crop, data.training.dimensions()),
        reservoir ? "" : fmt::format(", {} of each sample in an epoch", plan.batch.crops_per_sample.value_or(1)),
        plan.length.steps ? ", for " + count_of(*plan.length.steps, "step") : ""));
  }
  if (plan.batch.augment != Words{"none"}) context.say("Augment: " + describe_augmentation(plan, data.training));
  const Index batch = plan.batch.size.value_or(1);
  Machine machine = plan.machine;
  if (machine.precision == "auto") machine.precision = name_of(precision);
  context.say(fmt::format("Machine: {}, batches of {}", machine.describe(context.world, device),
                          reservoir ? batch
                                    : std::min(batch, plan.task_spec.examples_in(data.training) *
                                                          plan.batch.crops_per_sample.value_or(1))));
  if (plan.optimizer.base_batch) {
    context.say(fmt::format("Rate:    {:.3g}, after {} of warm-up", plan.peak_rate(),
                            count_of(plan.optimizer.warmup.value_or(0), "step")));
  }
}

}  // namespace whorl::workflows
