// The task "defilter": restoring a field from a Gaussian-filtered copy, which is also the baseline.
#include <whorl/core/check.h>
#include <whorl/io/select/times.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/dynamics/sections.h>
#include <whorl/workflows/infer/predictor.h>
#include <whorl/workflows/report/report_writer.h>
#include <whorl/workflows/report/sections.h>
#include <whorl/workflows/tasks/registry.h>
#include <whorl/workflows/tasks/surrogate.h>

#include <algorithm>
#include <cmath>

namespace whorl::workflows {
namespace {

/// Applies the model to the data as it is, since the data is taken to be filtered already.
void write_defiltered(const Predictor& predictor) {
  const io::Dataset& data = predictor.data;
  require(data.has_one_extent(), "The samples differ in size, and one file holds one size. Narrow {}.", "data"_option);
  const io::detail::Examples fields(data, {.conditioning = predictor.model.task().conditioning});
  const Shape shape = Shape::of(data.size(), data.extent(0), std::ssize(data.channels()));
  const nn::TiledModel model(predictor.model, data, 0, predictor.device);
  const FrameTimes frames{.times = io::times_of(data)};
  predictor.write_fields(frames, shape, common_coordinates(data), [&](Index sample, const Predictor::WriteTile& write) {
    nn::Prediction(model, fields, sample).next([&](nn::Prediction::Tile& tile) {
      require(std::ranges::all_of(tile.values, [](float value) { return std::isfinite(value); }),
              "The model overflows on sample {}. Is that in the units of the training data?", sample);
      write(tile);
    });
  });
}

class Defilter final : public Surrogate {
 public:
  Defilter()
      : Surrogate({.name = "defilter",
                   .options = {"filter-sigma"},
                   .uses_single_samples = true,
                   .unchanged_input = "filtered"}) {}

  io::TaskSpec pair_examples(TrainPlan& plan, const io::Dataset& all) const override {
    io::TaskSpec spec{.sigma = plan.task.filter_sigma.value_or(2), .periodic = plan.geometry(all).periodic};
    plan.task.filter_sigma = spec.sigma;
    require(plan.samples.normalize != "profile",
            "{} defilter cannot take {} profile, since its filter blurs the mean too.", "task"_option,
            "normalize"_option);
    return spec;
  }

  std::vector<nn::Method> assess(const nn::TrainedModel& model, const io::Dataset& data, Device device,
                                 const dist::Group& group, const nn::AssessmentOptions& options) const override {
    return nn::assess_fields(model, data, {nn::unchanged_input(traits.unchanged_input)}, device, group, options);
  }

  Index predict(const Predictor& predictor, const PredictOptions& /*options*/) const override {
    predictor.context.world.on_root([&] { write_defiltered(predictor); });
    return predictor.data.size();
  }

 protected:
  std::string describe_output(const io::TaskSpec& spec) const override {
    return fmt::format("the field from its copy under a Gaussian of {:g} cells", spec.sigma);
  }

  std::string sections(const Report& report, const ReportSubject& subject, const Scores& /*scores*/,
                       const Json& methods) const override {
    return errors_section(methods) + parameter_section(report, subject) +
           field_sections(report, predictions_for(report, subject));
  }
};

}  // namespace

const Task& defilter_task() {
  static const Defilter task;
  return task;
}

}  // namespace whorl::workflows
