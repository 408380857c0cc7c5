#include <whorl/core/check.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/infer/predictor.h>
#include <whorl/workflows/infer/usages.h>
#include <whorl/workflows/runs/conditioned_run.h>
#include <whorl/workflows/runs/task.h>
#include <whorl/workflows/support/output_paths.h>
#include <whorl/workflows/support/text.h>

#include <cfloat>

namespace whorl::workflows {
namespace {

std::map<std::string, double> parameters_in(const Words& entries) {
  std::map<std::string, double> values;
  for (const std::string& entry : entries) {
    const std::size_t equals = entry.rfind('=');
    require(equals != std::string::npos, "{} must be like Re=100, not '{}'.", "set"_option, entry);
    const std::string name = entry.substr(0, equals);
    require(!values.contains(name), "{} gives {} twice.", "set"_option, name);
    try {
      number(name, "", values[name], Limits<double>{-DBL_MAX, DBL_MAX}, "").set({entry.substr(equals + 1)});
    } catch (const InputError&) {
      fail<InputError>("{} {}: {} must be a finite number.", "set"_option, entry, name);
    }
  }
  return values;
}

}  // namespace

Usage usage_of(PredictOptions& options) {
  OptionGroup reading = data_options(options.data);
  reading.options.push_back(applied_periodic_option(options.periodic));
  reading.options.push_back(time_step_option(options.time_step));
  reading.options.push_back(names("set", "Re=100", options.set, "Parameters that take the place of the data's"));
  return {.operands = {run_operand(options.run)},
          .groups = {reading,
                     options.machine.options(),
                     {"Output",
                      {number("rollout", "K", options.rollout, Limits<Index>{1, 1'000'000},
                              fmt::format("For next-step: the frames after the data's first {}. Default: 1",
                                          "history"_option)),
                       number("every", "K", options.every, Limits<Index>{1, 10'000},
                              "Write only every K-th frame of the rollout"),
                       path("out", "FILE.h5", options.out, "Gets /fields and an .xdmf, or a regression's /targets"),
                       toggle("overwrite", options.overwrite, "Replace the files if they exist")}}},
          .required = {"data", "out"}};
}

PredictResult predict(const Context& context, const PredictOptions& options) {
  const WorkListener listener = context.listen();
  const io::OutputScope output_scope;
  check_options(options);
  const dist::World& world = context.world;
  const std::string& out = options.out;
  Machine machine = options.machine;
  const MachineScope scope(world, machine);
  const Device device = machine.claim(world);
  nn::TrainedModel model = load_model(options.run, device, machine.chosen_precision(), world);
  model.application.periodic = options.periodic;
  model.application.parameters = parameters_in(options.set);
  const io::TaskSpec& spec = model.network->architecture().task;
  require(!spec.target_is_input(), "{} is an autoencoder, which predicts nothing. See whorl encode and whorl eval.",
          options.run);
  require(spec.steps_in_time() || !options.rollout, "{} is for a model of {} next-step.", "rollout"_option,
          "task"_option);
  require(options.rollout.value_or(1) % options.every.value_or(1) == 0, "{} must be a multiple of {}.",
          "rollout"_option, "every"_option);
  const io::Dataset data = open_as_trained(model, options.data, world, context);
  for (const std::string& sentence : left_out_by_slice(data)) context.say(sentence);
  for (const std::string& warning : world.agree_on([&] { return beyond_training(model.task().conditioning, data); }))
    context.say(warning);
  std::optional<double> time_step;
  world.on_root([&] { time_step = time_step_of(model, model_file_of(options.run), data, options.time_step); });
  const Predictor predictor{
      .context = context, .model = model, .data = data, .device = device, .time_step = time_step, .out = out};
  require(predictor.xdmf() != out && !out.ends_with('/'), "{} names the HDF5 file, such as future.h5.", "out"_option);
  world.on_root([&] {
    const Words inputs = files_read(options.run, data);
    require_free(out, options.overwrite, inputs);
    if (!spec.has_numeric_targets()) require_free(predictor.xdmf(), options.overwrite, inputs);
  });

  const Index samples = task_of(model).predict(predictor, options);
  context.say(fmt::format("Predicted {} into {}.", count_of(samples, spec.steps_in_time() ? "frame" : "sample"), out));
  return {.samples = samples};
}

}  // namespace whorl::workflows
