// The task "next-step": predicting the next frame from the latest ones. Its baselines are persistence and the mean
// field.
#include <whorl/core/check.h>
#include <whorl/io/loading/timeline.h>
#include <whorl/nn/infer/rollout_limits.h>
#include <whorl/nn/infer/rollout_loss.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/dynamics/sections.h>
#include <whorl/workflows/infer/predict.h>
#include <whorl/workflows/infer/predictor.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/report/report_writer.h>
#include <whorl/workflows/report/sections.h>
#include <whorl/workflows/report/surrogate_errors.h>
#include <whorl/workflows/support/figure_files.h>
#include <whorl/workflows/support/text.h>
#include <whorl/workflows/tasks/registry.h>
#include <whorl/workflows/tasks/surrogate.h>

#include <cmath>

namespace whorl::workflows {
namespace {

void require_starting_frames(const io::Dataset& data, const io::TaskSpec& spec) {
  const Index needed = (spec.history - 1) * spec.stride + 1;
  const Index longest = io::detail::Timeline(data, 1).longest();
  // If no two of several samples follow each other, the reader's error says how to mark them as times.
  if (longest >= needed || (longest == 1 && data.size() > 1)) return;
  fail<InputError>("The model starts from {}{}, so {} needs {} successive time steps. It has only {}.",
                   count_of(spec.history, "frame"),
                   spec.stride > 1 ? fmt::format(" at a stride of {}", spec.stride) : "", "data"_option, needed,
                   longest);
}

void say_where_it_starts(const Context& context, const io::detail::Examples& starts) {
  const io::Dataset& data = starts.data();
  const Index history = starts.task().history;
  if (data.size() == history) return;
  const Index trajectories = io::detail::Timeline(data, 1).trajectories();
  context.say(fmt::format(
      "The data has {}{}. The rollout goes on from sample {}, in {}, and uses no later one. {} or {} chooses another "
      "start.",
      count_of(data.size(), "sample"), trajectories > 1 ? fmt::format(" in {} trajectories", trajectories) : "",
      starts.sample(0, history - 1), data.file_of(starts.sample(0, history - 1)), "slice"_option, "data"_option));
}

/// Past the end of the data, a rollout keeps the last conditions, unless the data shows that they change.
void require_conditions(const Context& context, const io::detail::Examples& starts, Index steps) {
  const Index known = starts.conditioned_steps(0);
  if (steps <= known) return;
  const Index last = starts.conditioning_sample(0, known - 1);
  for (Index frame = 0; frame < starts.task().history + known - 1; ++frame) {
    const std::string changing = starts.conditions().difference(starts.sample(0, frame), last);
    require(changing.empty(),
            "{} changes in time, and the data has it for only {}, not {}. Shorten {}, or give it for longer.", changing,
            count_of(known, "step"), steps, "rollout"_option);
  }
  if (const Words& inputs = starts.task().conditioning.inputs; !inputs.empty())
    context.say(fmt::format("The rollout outlasts the data, and takes {} to be constant in time.", to_string(inputs)));
}

[[noreturn]] void fail_on_blow_up(const nn::BlowUp& blow_up, const nn::TrainedModel& model, Index gap) {
  const std::string advice = blow_up.step == gap
                                 ? "Is the data in the units of the training data?"
                                 : fmt::format(
                                       "{} {} writes the frames before that, though the last of them are "
                                       "already far off. Longer training, or a longer {}, can steady a model.",
                                       "rollout"_option, blow_up.step - gap, "unroll"_option);
  fail("The rollout blows up: {}. Nothing was written. {}", blow_up.describe(model), advice);
}

FrameTimes thinned(FrameTimes frames, Index gap) {
  for (std::size_t i = 0; i < frames.times.size() / gap; ++i) frames.times[i] = frames.times[(i + 1) * gap - 1];
  frames.times.resize(frames.times.size() / gap);
  frames.first_number += (gap - 1) * frames.number_step;
  frames.number_step *= gap;
  return frames;
}

/// Takes so many steps from the data's first frames, and writes the frame after every `gap`-th.
void write_rollout(const Predictor& predictor, Index steps, Index gap) {
  const io::Dataset& data = predictor.data;
  io::TaskSpec spec = predictor.model.task();
  require_starting_frames(data, spec);
  spec.horizon = 0;
  const io::detail::Examples starts(data, spec);
  const Shape shape = starts.shape_of(starts.whole(0));
  const FrameTimes frames = times_of_rollout(predictor.context, predictor.model, starts, steps, predictor.time_step);
  require_conditions(predictor.context, starts, steps);
  say_where_it_starts(predictor.context, starts);
  const nn::RolloutLimits limits(predictor.model, starts, 0);
  const nn::TiledModel model(predictor.model, data, starts.sample(0), predictor.device);
  nn::Prediction prediction(model, starts, 0, steps / gap, gap);
  const auto take_step = [&](Index step, const Predictor::WriteTile& write) {
    prediction.next([&](nn::Prediction::Tile& tile) {
      if (const auto blow_up = limits.check((step + 1) * gap, tile.values, tile.last_frame))
        fail_on_blow_up(*blow_up, predictor.model, gap);
      write(tile);
    });
  };
  predictor.write_fields(thinned(frames, gap), shape.with_samples(steps / gap), data.coordinates(starts.sample(0)),
                         take_step);
}

/// Returns how long a rollout is checked for blowing up. That needs no true frames, so it can outlast the data.
Index steps_to_check(const io::Dataset& data, Index leads, Device device) {
  constexpr Index ample_cells = Index{1} << 24;
  constexpr Index most_steps = 500;
  if (device.is_cuda() && gpu_of(device).is_emulated()) return leads;  // The emulator would take minutes.
  return std::max(leads, std::min(ample_cells / volume(data.extent(0)), most_steps));
}

class NextStep final : public Surrogate {
 public:
  NextStep()
      : Surrogate({.name = "next-step",
                   .options = {"history", "stride", "unroll", "unroll-from", "backprop", "input-noise", "latent-of",
                               "nudge-spectrum"},
                   .optimizer = "muon",
                   .batch_scale = 0.25,
                   .unchanged_input = "persistence"}) {}

  io::TaskSpec pair_examples(TrainPlan& plan, const io::Dataset& all) const override {
    io::TaskSpec spec{.in_time = true};
    plan.task.history = spec.history = plan.task.history.value_or(1);
    plan.task.stride = spec.stride = plan.task.stride.value_or(1);
    spec.horizon = plan.task.unroll.value_or(1);
    if (spec.examples_in(all) == 0) io::detail::fail_without_windows(all, spec, to_string("data"_option));
    return spec;
  }

  /// By default, most of a run trains through the model's own steps, as far as the windows allow.
  void measure(TrainPlan& plan, const io::Dataset& training) const override {
    TrainOptions::Task& task = plan.task;
    if (!task.input_noise && !plan.is_continued)
      task.input_noise = plan.autoencoder || plan.samples.normalize == "none" ? 0 : 0.05;
    if (task.unroll) return;
    io::TaskSpec& spec = plan.task_spec;
    const Index windows = spec.examples_in(training);
    const nn::RolloutDefaults& defaults = plan.model_kind().rollouts;
    spec.horizon = defaults.unroll;
    while (2 * spec.examples_in(training) < windows) spec.horizon /= 2;
    task.unroll = spec.horizon;
    task.unroll_from = task.unroll_from.value_or(defaults.unroll_from);
    if (!plan.autoencoder && !task.backprop) task.backprop = defaults.backprop;
  }

  nn::LossFunction loss(const TrainPlan& plan, Penalty penalty) const override {
    const nn::RolloutTraining options{.noise = static_cast<float>(plan.task.input_noise.value_or(0)),
                                      .backprop = plan.task.backprop,
                                      .largest = plan.samples.normalize == "none" && !plan.autoencoder ? 1e12F : 1e3F};
    return [penalty = std::move(penalty), options](nn::Module& model, const io::Batch& batch) {
      return nn::rollout_loss(dynamic_cast<nn::Network&>(model), batch, penalty, options);
    };
  }

  std::vector<nn::Method> assess(const nn::TrainedModel& model, const io::Dataset& data, Device device,
                                 const dist::Group& group, const nn::AssessmentOptions& options) const override {
    return nn::assess_fields(
        model, data,
        {nn::unchanged_input(traits.unchanged_input), nn::mean_field("mean_field", data, model.normalization)}, device,
        group, options);
  }

  Words introduce(const io::TaskSpec& spec, const io::Dataset& training) const override {
    const io::detail::Timeline timeline(training, spec.span());
    Words lines = Surrogate::introduce(spec, training);
    lines.push_back(fmt::format("         {} in {} {}", count_of(timeline.windows(), "window"), timeline.trajectories(),
                                timeline.trajectories() == 1 ? "trajectory" : "trajectories"));
    if (const Index unused = io::detail::Timeline(training, 1).trajectories() - timeline.trajectories(); unused > 0)
      lines.back() += fmt::format(", and {} too short for a window of {} frames. A lower {} shortens that", unused,
                                  spec.span(), "unroll"_option);
    if (timeline.uneven_steps() > 0) lines.push_back(describe_uneven_steps(training, timeline));
    return lines;
  }

  Index predict(const Predictor& predictor, const PredictOptions& options) const override {
    const Index steps = options.rollout.value_or(1);
    predictor.context.world.on_root([&] { write_rollout(predictor, steps, options.every.value_or(1)); });
    return steps / options.every.value_or(1);
  }

 protected:
  std::string describe_output(const io::TaskSpec& spec) const override {
    return fmt::format("the next frame from the last {}, at a stride of {}", spec.history, spec.stride);
  }

  /// Adds "rollout": each method's VRMSE against the lead time, and whether a longer rollout blows up.
  Scores score_examples(const nn::TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group,
                        const Sampling& sampling) const override {
    constexpr Index usual_leads = 20;
    constexpr Index most_starts = 16;
    Scores scores = Surrogate::score_examples(model, data, device, group, sampling);
    const io::TaskSpec spec = model.task();
    const Index frames = (io::detail::Timeline(data, 1).longest() - 1) / spec.stride + 1;
    const Index leads = sampling.leads.value_or(std::min(frames - spec.history, usual_leads));
    const std::vector<nn::Method> methods =
        assess(model, data, device, group,
               {.leads = leads, .most_examples = most_starts, .further_baselines = sampling.stored});
    Json rollout{{"starts", methods.front().leads.front().samples}};
    for (Index lead = 0; lead < leads; ++lead) {
      rollout["lead"].push_back(lead + 1);
      for (const nn::Method& method : methods) rollout[method.name].push_back(method.leads[lead].overall.vrmse);
    }
    const Index steps = steps_to_check(data, leads, device);
    std::optional<nn::BlowUp> found;
    group.on_root([&] { found = nn::find_blow_up(model, data, steps, device); });
    rollout.update({{"checked_steps", group.broadcast(steps)}, {"blow_up", nullptr}});
    if (const std::optional<nn::BlowUp> blow_up = group.broadcast(found)) {
      rollout["blow_up"] = {{"step", blow_up->step},
                            {"channel", model.channels[blow_up->channel]},
                            {"description", blow_up->describe(model)}};
    }
    scores.json["rollout"] = rollout;
    scores.json["rollout"]["outcome"] = outcome_name(rollout_outcome(scores.json));
    return scores;
  }

  std::string further_tables(const Scores& scores) const override {
    const Json& rollout = scores.json["rollout"];
    const Words baselines = baselines_of(scores.json);
    std::string text =
        fmt::format("\nVRMSE of rollouts from {}\n{:>6}{:>14}", count_of(rollout["starts"], "start"), "lead", "model");
    for (const std::string& name : baselines) text += fmt::format("{:>14}", label_of(name));
    for (std::size_t i = 0; i < rollout["lead"].size(); ++i) {
      text += fmt::format("\n{:>6}{:>14.4g}", i + 1, rollout["model"][i].get<double>());
      for (const std::string& name : baselines) text += fmt::format("{:>14.4g}", rollout[name][i].get<double>());
    }
    text += '\n';
    return text;
  }

  std::string sections(const Report& report, const ReportSubject& subject, const Scores& scores,
                       const Json& methods) const override {
    const Json& rollout = scores.json["rollout"];
    const Reconstructions fields = predictions_for(report, subject);
    std::string text = errors_section(methods) + rollout_section(rollout, report.model.task().stride);
    text += parameter_section(report, subject);
    text += long_rollout_sections(report, subject.data, fields, rollout["checked_steps"]);
    text += latent_sections(report, subject.data, fields);
    text += html::section("One step", "The sections below are on single steps from true frames.", "");
    FigureFiles::name_after("one step");
    text += field_sections(report, fields);
    FigureFiles::name_after("");
    return text;
  }
};

}  // namespace

const Task& next_step_task() {
  static const NextStep task;
  return task;
}

}  // namespace whorl::workflows
