// The task "regress": predicting a few numbers from each field. Its baseline is their mean over the training data.
#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/select/times.h>
#include <whorl/io/write/field_file.h>
#include <whorl/workflows/archive/latent_sink.h>
#include <whorl/workflows/data/channel_attributes.h>
#include <whorl/workflows/dynamics/sections.h>
#include <whorl/workflows/infer/predictor.h>
#include <whorl/workflows/report/report_writer.h>
#include <whorl/workflows/report/sections.h>
#include <whorl/workflows/tasks/registry.h>
#include <whorl/workflows/tasks/surrogate.h>

#include <algorithm>
#include <bit>

namespace whorl::workflows {
namespace {

void write_targets(const Predictor& predictor, std::span<const double> numbers) {
  const io::TaskSpec& spec = predictor.model.network->architecture().task;
  const Shape shape{.n = predictor.data.size(), .c = std::ssize(spec.targets)};
  io::Attachments attachments;
  if (std::vector<double> times = io::times_of(predictor.data); !times.empty())
    attachments.numbers["t"] = std::move(times);
  io::FieldWriter writer(
      predictor.out, shape, {{.path = "/targets", .axes = "nc", .shape = {shape.n, shape.c}}},
      channel_attributes(spec.targets), attachments,
      {.type = needs_float64(spec.target_normalization) ? io::FieldType::float64 : io::FieldType::float32});
  const std::vector<io::StoredType> doubles(shape.c, {.bytes = sizeof(double)});
  std::vector<io::StoredValue> values(shape.c);
  for (Index i = 0; i < shape.n; ++i) {
    std::ranges::transform(numbers.subspan(i * shape.c, shape.c), values.begin(),
                           [](double number) { return std::bit_cast<io::StoredValue>(number); });
    writer.write_stored(i, {.size = shape.space()}, values, doubles);
  }
  writer.commit();
}

class Regress final : public Surrogate {
 public:
  // A sample has few targets, so a batch needs more samples.
  Regress() : Surrogate({.name = "regress", .options = {"targets"}, .batch_scale = 4}) {}

  io::TaskSpec pair_examples(TrainPlan& plan, const io::Dataset& /*all*/) const override {
    require(!plan.task.targets.empty(), "{} regress needs {}: the data sets that hold a number for each sample.",
            "task"_option, "targets"_option);
    require(plan.batch.crop.empty() && plan.samples.symmetric.empty() && plan.step.step_options().split_domain == 1 &&
                !plan.has_flow_terms(),
            "{} regress takes each sample whole and as it is, and gives numbers. So it cannot go with {}, {}, {}, {} "
            "or {}.",
            "task"_option, "crop"_option, "symmetric"_option, "split-domain"_option, "gradient-weight"_option,
            "divergence-weight"_option);
    return {.data_sets = plan.task.targets};
  }

  void measure(TrainPlan& plan, const io::Dataset& training) const override {
    plan.task_spec = io::TaskSpec::regression(training, plan.task_spec.data_sets);
  }

  std::vector<nn::Method> assess(const nn::TrainedModel& model, const io::Dataset& data, Device device,
                                 const dist::Group& group, const nn::AssessmentOptions& options) const override {
    return nn::assess_regression(model, data, device, group, options);
  }

  Index predict(const Predictor& predictor, const PredictOptions& /*options*/) const override {
    const dist::World& world = predictor.context.world;
    const std::vector<double> numbers = nn::regress(predictor.model, predictor.data, predictor.device, world);
    world.on_root([&] { write_targets(predictor, numbers); });
    return predictor.data.size();
  }

 protected:
  std::string describe_output(const io::TaskSpec& spec) const override {
    return fmt::format("{} from the field", fmt::join(spec.targets, ", "));
  }

  std::string sections(const Report& report, const ReportSubject& subject, const Scores& /*scores*/,
                       const Json& methods) const override {
    return errors_section(methods, "each target over the samples") +
           scatter_section(report.model, subject.data, report.device) + parameter_section(report, subject);
  }
};

}  // namespace

const Task& regress_task() {
  static const Regress task;
  return task;
}

}  // namespace whorl::workflows
