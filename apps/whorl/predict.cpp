#include <whorl/apps/whorl/commands.h>
#include <whorl/core/check.h>
#include <whorl/io/support/interruption.h>
#include <whorl/io/write/xdmf.h>
#include <whorl/nn/infer/assessment.h>
#include <whorl/nn/infer/prediction.h>
#include <whorl/workflows/archive/encoded_file.h>
#include <whorl/workflows/archive/model_use.h>
#include <whorl/workflows/data/data.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/support/output.h>

#include <cmath>

namespace whorl::app {
namespace {

using Kind = io::Task::Kind;

struct Predictor {
  const nn::TrainedModel& model;
  const io::Dataset& data;
  Device device;
  std::string out;

  std::string xdmf() const { return std::filesystem::path(out).replace_extension(".xdmf"); }

  /// `frame` gives each in turn, normalised.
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

  /// With NaN where the input's last frame is masked. Nothing if the model has overflowed.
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
      say({},
          fmt::format(
              "The data has {} trajectories. This goes on from sample {}, in {}; --slice or --data chooses another.",
              trajectories, starts.sample(0, task.history - 1), data.file_of(starts.sample(0))));
    }
    nn::Prediction prediction(model, starts, starts.whole(0), device);
    write_fields('t', shape.with_samples(steps), data.coordinates(starts.sample(0)), [&](Index step) {
      std::optional<std::vector<float>> frame = next_of(prediction);
      if (!frame)
        fail("The rollout overflows at step {}. Ask for fewer, or train with --unroll to steady it.", step + 1);
      return *frame;
    });
  }

  /// The data is taken as filtered already.
  void defilter() const {
    require(data.has_one_extent(), "The samples differ in size, and one file holds one size. Narrow --data.");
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

void predict(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  std::string run;
  io::Selection selection;
  Machine machine;
  std::optional<Index> rollout;
  std::string out;
  bool overwrite = false;
  const Usage usage{.operands = {run_operand(run)},
                    .groups = {data_options(selection),
                               machine.options(),
                               {"Output",
                                {number("rollout", "K", rollout, Limits<Index>{1, 1'000'000},
                                        "For next-step: the frames after the data's first --history. Default: 1"),
                                 path("out", "FILE.h5", out, "Gets /fields and an .xdmf, or a regression's /targets"),
                                 toggle("overwrite", overwrite, "Replace the files if they exist")}}},
                    .required = {"data", "out"},
                    .example = "whorl predict run --data start.h5 --rollout 50 --out future.h5"};
  if (!parse(invocation, usage)) return;
  io::detail::remove_unfinished_files_on_signals();

  const Device device = machine.claim(world);
  const nn::TrainedModel model = load_model(run, device, machine.chosen_precision(), world);
  const Kind kind = model.network->architecture().task.kind;
  require(kind != Kind::autoencode, "{} is an autoencoder, which predicts nothing. See whorl encode and whorl eval.",
          run);
  require(kind == Kind::next_step || !rollout, "--rollout is for a model of --task next-step.");
  const io::Dataset data = open_for(model, selection, world);
  const Predictor predictor{.model = model, .data = data, .device = device, .out = out};
  require(predictor.xdmf() != out && !out.ends_with('/'), "--out names the HDF5 file, such as future.h5.");
  world.on_root([&] {
    require_free(out, overwrite, files_read(run, data));
    if (kind != Kind::regress) require_free(predictor.xdmf(), overwrite, files_read(run, data));
  });

  with_memory_advice("Each field is taken whole: --slice can choose a part of it.", [&] {
    const std::vector<double> numbers =
        kind == Kind::regress ? nn::regress(model, data, device, world) : std::vector<double>();
    world.on_root([&] {
      if (kind == Kind::next_step) predictor.roll_out(rollout.value_or(1));
      if (kind == Kind::defilter) predictor.defilter();
      if (kind == Kind::regress) predictor.write_numbers(numbers);
    });
  });
  say(world,
      fmt::format("Predicted {} into {}.",
                  kind == Kind::next_step ? count_of(rollout.value_or(1), "frame") : count_of(data.size(), "sample"),
                  out));
}

}  // namespace whorl::app
