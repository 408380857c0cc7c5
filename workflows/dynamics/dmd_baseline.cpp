#include <whorl/core/check.h>
#include <whorl/io/loading/examples.h>
#include <whorl/io/select/subsample.h>
#include <whorl/physics/dmd.h>
#include <whorl/physics/fields.h>
#include <whorl/workflows/dynamics/dmd_baseline.h>

namespace whorl::workflows {
namespace {

constexpr Index most_dmd_modes = 256;

Shape frame_of(const nn::Architecture& own) { return Shape::of(1, own.dense_field, own.channels); }

}  // namespace

void store_dmd(const Report& report, const std::function<Split()>& data) {
  const nn::Architecture& own = report.model.network->architecture();
  if (own.parts.empty() || std::filesystem::exists(report.folder.dmd())) return;
  const io::detail::Examples pairs(data().training, {.in_time = true, .stride = own.task.stride});
  const Index length = frame_of(own).size();
  const Index count = std::min(std::clamp<Index>((Index{1} << 24) / length, 2, 1024), pairs.size());
  std::array<physics::Rows, 2> frames;
  for (Index later = 0; physics::Rows& rows : frames) {
    rows = {.length = length, .values = std::vector<float>(count * length)};
    for (Index i = 0; i < count; ++i) {
      pairs.read_frames(pairs.whole(io::stratified_sample(pairs.size(), i, count)), {.first = later, .count = 1},
                        report.model.normalization, rows[i].data());
    }
    rows.values = physics::zero_filled({.values = std::move(rows.values)}).values;
    ++later;
  }
  const Index rank = std::min(own.parts.front().latent_shape(frame_of(own)).size(), most_dmd_modes);
  const physics::Dmd dmd = physics::Dmd::fit(std::move(frames[0]), std::move(frames[1]), rank);
  const Index modes = dmd.modes.count();
  io::write_safetensors(report.folder.dmd(), {.tensors = {{"dmd.mean", {{length}, dmd.mean}},
                                                          {"dmd.modes", {{modes, length}, dmd.modes.values}},
                                                          {"dmd.offset", {{modes}, dmd.offset}},
                                                          {"dmd.step", {{modes, modes}, dmd.step.values}}}});
}

std::vector<nn::Baseline> stored_dmd(const std::string& run, const nn::TrainedModel& model) {
  const nn::Architecture& own = model.network->architecture();
  const std::filesystem::path path = RunFolder(run).dmd();
  if (own.parts.empty() || !std::filesystem::is_directory(run) || !std::filesystem::exists(path)) return {};
  io::TensorFile file = io::read_safetensors(path);
  const Index length = frame_of(own).size();
  physics::Dmd dmd{.mean = file.tensors["dmd.mean"].values,
                   .modes = {.length = length, .values = file.tensors["dmd.modes"].values},
                   .offset = file.tensors["dmd.offset"].values};
  const Index modes = dmd.modes.count();
  dmd.step = {.length = modes, .values = file.tensors["dmd.step"].values};
  require(
      std::ssize(dmd.mean) == length && std::ssize(dmd.step.values) == modes * modes && std::ssize(dmd.offset) == modes,
      "{} does not fit the run's model. Remove it, and run whorl report to fit it again.", path.string());
  return {{.name = "dmd", .advance = [dmd = std::move(dmd)](std::span<const float> frame, Index steps) {
             return dmd.predict(physics::zero_filled({.values = {frame.begin(), frame.end()}}).values, steps);
           }}};
}

}  // namespace whorl::workflows
