#include <whorl/io/select/space_axes.h>
#include <whorl/io/select/statistics.h>
#include <whorl/io/select/subsample.h>
#include <whorl/nn/infer/prediction.h>
#include <whorl/nn/modules/stored_variable.h>
#include <whorl/workflows/report/reconstructions.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/runs/task.h>

namespace whorl::workflows {
namespace {

constexpr Index ample_values = Index{1} << 22;
constexpr Index most_values = Index{1} << 25;
constexpr Index most_samples = 256;

/// Halves axes until the box fits in memory. It avoids axes that the model wraps round, and then axes with walls.
Extent affordable_box(const nn::Architecture& architecture, const io::Geometry& geometry, Extent size) {
  while (volume(size) * architecture.channels > most_values && !architecture.is_dense()) {
    const int axis = split_axis(each_axis([&](int other) {
      if (architecture.periodic[other]) return size[other];
      return size[other] * (geometry.periodic[other] ? 16 : 4);
    }));
    size[axis] = divide_up(size[axis], 2);
  }
  return size;
}

}  // namespace

Reconstructions::Reconstructions(const nn::TrainedModel& model, const std::optional<physics::PatchPod>& pod,
                                 const io::Dataset& data, const io::Geometry& geometry, Device device)
    : views{{.name = "data"}, {.name = "model"}},
      offsets(model.normalization.offset),
      channels(data.channels()),
      directions(data.selection().vectors.empty() ? io::directions_of(model.channels, model.reading.vectors)
                                                  : io::directions_of(channels, data.selection().vectors)),
      letters(std::string(3 - data.dimensions(), ' ') + data.space_letters()),
      grid{.geometry = geometry},
      first_sample(data.range().first) {
  const nn::Architecture& architecture = model.network->architecture();
  const io::TaskSpec& task = architecture.task;
  if (const std::string baseline = pod ? "pod" : task_of(model).traits.unchanged_input; !baseline.empty())
    views.push_back({.name = baseline});
  offsets.resize(channels.size());
  const io::detail::Examples examples(data, task);
  const Index first = examples.sample(0);
  grid.positions = io::positions_of(data, first);
  has_coordinates = each_axis([&](int axis) { return !data.coordinates(first)[axis].empty(); });
  const Extent whole = data.extent(first);
  const io::Box box{.size = affordable_box(architecture, geometry, whole)};
  is_cut = box.size != whole;
  has_mixed_units = io::has_mixed_units(data);
  for (int axis = 0; axis < 3; ++axis) {
    grid.positions[axis].resize(box.size[axis]);
    has_edges[axis] = !geometry.periodic[axis];
    grid.geometry.periodic[axis] &= box.size[axis] == whole[axis];
  }

  const Shape shape = Shape::of(1, box.size, std::ssize(channels));
  const Index count = std::clamp<Index>(ample_values / shape.size(), 1, std::min(examples.size(), most_samples));
  std::vector<Index> chosen;
  for (Index i = 0; i < count; ++i) {
    const Index example = io::stratified_sample(examples.size(), i, count);
    const Index sample = examples.sample(example);
    if (data.extent(sample) == whole && data.coordinates(sample) == data.coordinates(first)) chosen.push_back(example);
  }
  if (chosen.empty()) chosen = {0};

  for (const Index example : chosen) {
    samples.push_back(examples.sample(example, task.history));
    physics::Fields target{.shape = shape, .values = std::vector<float>(shape.size())};
    examples.read_target({.example = example, .box = box}, model.normalization, target.values.data());
    nn::Prediction prediction(model, examples, {.example = example, .box = box}, device);
    for (View& view : views) {
      std::vector<float> values = view.name == "data" ? target.values : prediction.last_frame();
      if (view.name == "model") values = prediction.next();
      if (view.name == "pod" && pod) values = pod->reconstruct(target).values;
      std::ranges::replace_if(values, [](float value) { return std::isnan(value); }, 0);
      model.normalization.add_profile(1, box, values.data());
      physics::mask_like(target, values);
      io::Normalization{.offset = std::vector<double>(model.normalization.scale.size()),
                        .scale = model.normalization.scale}
          .restore(values);
      view.fields.shape = shape.with_samples(std::ssize(chosen));
      view.fields.values.insert(view.fields.values.end(), values.begin(), values.end());
    }
  }
}

physics::PatchPod fit_pod(const nn::TrainedModel& model, const io::Dataset& training) {
  const nn::Architecture& architecture = model.network->architecture();
  const Shape field = Shape::of(1, training.smallest_extent(), architecture.channels);
  // The published models' strides would give patches too small to be fair to POD.
  const Extent usual = cube(architecture.dimensions, architecture.dimensions == 3 ? 4 : 8);
  const Extent stride = each_axis([&](int axis) { return std::max(architecture.stride[axis], usual[axis]); });
  const physics::Fields pieces =
      physics::read_pieces(training, model.normalization, each_axis([&](int axis) { return 2 * stride[axis]; }));
  return physics::PatchPod::fit_within(pieces, field, architecture.latent_shape(field).size(), stride);
}

std::optional<physics::PatchPod> stored_pod(const std::string& run, const nn::TrainedModel& model) {
  const std::filesystem::path file = RunFolder(run).pod();
  if (!std::filesystem::is_directory(run) || !std::filesystem::exists(file)) return std::nullopt;
  const io::TensorFile stored = io::read_safetensors(file);
  nn::check_format_version(stored, file);
  return physics::PatchPod::from_tensors(stored, std::ssize(model.channels), file);
}

io::Geometry geometry_for(const nn::TrainedModel& model, const io::Dataset& data, const std::string& periodic) {
  io::Geometry geometry = io::Geometry::of(data, periodic);
  const io::AxisSet spanned = io::spanned_axes(data);
  if (periodic.empty())
    geometry.periodic = each_axis([&](int axis) { return model.geometry.periodic[axis] && spanned[axis]; });
  if (data.selection().vectors.empty()) geometry.odd = model.geometry.odd;
  return geometry;
}

}  // namespace whorl::workflows
