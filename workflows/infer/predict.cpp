#include <whorl/core/check.h>
#include <whorl/io/write/xdmf.h>
#include <whorl/nn/infer/assessment.h>
#include <whorl/nn/infer/prediction.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/data/channel_attributes.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/infer/usages.h>
#include <whorl/workflows/support/output_paths.h>
#include <whorl/workflows/support/text.h>

#include <cmath>

namespace whorl::workflows {
namespace {

struct Predictor {
  const Context& context;
  const nn::TrainedModel& model;
  const io::Dataset& data;
  Device device;
  std::string out;

  std::string xdmf() const { return std::filesystem::path(out).replace_extension(".xdmf"); }

  /// Writes the normalised fields that `frame` returns in turn. `letter` names the axis of samples.
  void write_fields(char letter, const Shape& shape, const io::Coordinates& coordinates,
                    const std::function<std::vector<float>(Index)>& frame) const {
    const std::string letters = data.space_letters();
    io::FieldPart part = io::FieldPart::of_all("fields", shape, letters);
    part.axes[0] = letter;
    io::FieldWriter writer(out, shape, {part}, channel_attributes(data.channels()),
                           io::Attachments::of(coordinates, letters));
    for (Index i = 0; i < shape.n; ++i) {
      std::vector<float> values = frame(i);
      model.normalization.restore(values, {.size = shape.space()});
      writer.write(i, values);
    }
    writer.commit();
    const io::Task& task = model.network->architecture().task;
    const Index first = letter == 't' ? task.history * task.stride : 0;
    io::write_atomically(xdmf(),
                         io::describe_in_xdmf(out, shape, letters, coordinates, data.channels(), first, task.stride));
  }

  /// Returns the next frame, with NaN where the input's last frame is masked, or nothing if the model overflowed.
  static std::optional<std::vector<float>> next_of(nn::Prediction& prediction) {
    std::vector<float> values = prediction.next();
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return std::nullopt;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (std::isnan(prediction.last_frame()[i])) values[i] = NAN;
    }
    return values;
  }

  void roll_out(Index steps) const {
    io::Task task = model.network->architecture().task;
    task.horizon = 0;
    const io::detail::Examples starts(data, task);
    const Shape shape = starts.shape_of(starts.whole(0));
    if (const Index trajectories = io::detail::Timeline(data, 1).trajectories(); trajectories > 1) {
      context.say(fmt::format(
          "The data has {} trajectories. This goes on from sample {}, in {}; {} or {} chooses another.", trajectories,
          starts.sample(0, task.history - 1), data.file_of(starts.sample(0)), "slice"_option, "data"_option));
    }
    nn::Prediction prediction(model, starts, starts.whole(0), device);
    write_fields('t', shape.with_samples(steps), data.coordinates(starts.sample(0)), [&](Index step) {
      std::optional<std::vector<float>> frame = next_of(prediction);
      if (!frame)
        fail("The rollout overflows at step {}. Ask for fewer, or train with {} to steady it.", step + 1,
             "unroll"_option);
      return *frame;
    });
  }

  /// Applies the model to the data as it is, since the data is taken to be filtered already.
  void defilter() const {
    require(data.has_one_extent(), "The samples differ in size, and one file holds one size. Narrow {}.",
            "data"_option);
    const io::detail::Examples fields(data, {});
    write_fields('n', Shape::of(data.size(), data.extent(0), std::ssize(data.channels())), common_coordinates(data),
                 [&](Index sample) {
                   nn::Prediction prediction(model, fields, fields.whole(sample), device);
                   std::optional<std::vector<float>> field = next_of(prediction);
                   if (!field)
                     fail<InputError>("The model overflows on sample {}. Is that in the units of the training data?",
                                      sample);
                   return *field;
                 });
  }

  void write_numbers(std::span<const double> numbers) const {
    const Words& targets = model.network->architecture().task.targets;
    const Shape shape{.n = data.size(), .c = std::ssize(targets)};
    io::FieldWriter writer(out, shape, {{.path = "/targets", .axes = "nc", .shape = {shape.n, shape.c}}},
                           channel_attributes(targets));
    const std::vector<float> values(numbers.begin(), numbers.end());
    for (Index i = 0; i < shape.n; ++i) writer.write(i, std::span(values).subspan(i * shape.c, shape.c));
    writer.commit();
  }
};

}  // namespace

Usage usage_of(PredictOptions& options) {
  return {.operands = {run_operand(options.run)},
          .groups = {data_options(options.data),
                     options.machine.options(),
                     {"Output",
                      {number("rollout", "K", options.rollout, Limits<Index>{1, 1'000'000},
                              fmt::format("For next-step: the frames after the data's first {}. Default: 1",
                                          "history"_option)),
                       path("out", "FILE.h5", options.out, "Gets /fields and an .xdmf, or a regression's /targets"),
                       toggle("overwrite", options.overwrite, "Replace the files if they exist")}}},
          .required = {"data", "out"}};
}

PredictResult predict(const Context& context, const PredictOptions& options) {
  using Kind = io::Task::Kind;
  check_options(options);
  const dist::World& world = context.world;
  const std::string& out = options.out;
  Machine machine = options.machine;
  const MachineScope scope(world, machine);
  const Device device = machine.claim(world);
  const nn::TrainedModel model = load_model(options.run, device, machine.chosen_precision(), world);
  const Kind kind = model.network->architecture().task.kind;
  require(kind != Kind::autoencode, "{} is an autoencoder, which predicts nothing. See whorl encode and whorl eval.",
          options.run);
  require(kind == Kind::next_step || !options.rollout, "{} is for a model of {} next-step.", "rollout"_option,
          "task"_option);
  const io::Dataset data = open_for(model, options.data, world, context);
  const Predictor predictor{.context = context, .model = model, .data = data, .device = device, .out = out};
  require(predictor.xdmf() != out && !out.ends_with('/'), "{} names the HDF5 file, such as future.h5.", "out"_option);
  world.on_root([&] {
    const Words inputs = files_read(options.run, data);
    require_free(out, options.overwrite, inputs);
    if (kind != Kind::regress) require_free(predictor.xdmf(), options.overwrite, inputs);
  });

  const Index samples = kind == Kind::next_step ? options.rollout.value_or(1) : data.size();
  with_memory_advice(fmt::format("Each field is taken whole: {} can choose a part of it.", "slice"_option), [&] {
    const std::vector<double> numbers =
        kind == Kind::regress ? nn::regress(model, data, device, world) : std::vector<double>();
    world.on_root([&] {
      if (kind == Kind::next_step) predictor.roll_out(samples);
      if (kind == Kind::defilter) predictor.defilter();
      if (kind == Kind::regress) predictor.write_numbers(numbers);
    });
  });
  context.say(
      fmt::format("Predicted {} into {}.", count_of(samples, kind == Kind::next_step ? "frame" : "sample"), out));
  return {.samples = samples};
}

}  // namespace whorl::workflows
