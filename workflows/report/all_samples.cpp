#include <whorl/core/progress_meter.h>
#include <whorl/nn/infer/field_source.h>
#include <whorl/nn/infer/inference.h>
#include <whorl/nn/infer/tiling.h>
#include <whorl/workflows/report/all_samples.h>
#include <whorl/workflows/report/flow_statistics.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace whorl::workflows {

nn::Evaluation evaluate_pod(const physics::PatchPod& pod, const nn::TrainedModel& model, const io::Dataset& data,
                            const dist::Group& group) {
  constexpr Index most_tile_values = Index{1} << 22;
  const Index channels = std::ssize(data.channels());
  const io::Normalization& normalization = model.normalization;
  nn::ErrorTable table(channels);
  const Range mine = group.shard().part_of(data.size());
  ProgressMeter meter("Evaluating POD", mine.count > 0 ? nn::cells_in(data.subset(mine)) : 0);
  group.agree([&] {
    for (Index sample = mine.first; sample < mine.end(); ++sample) {
      // Patches do not overlap, so tiles of whole patches need no margins.
      nn::Tiling tiles{.field = data.extent(sample), .stride = pod.patch};
      while (volume(tiles.cells(0).size) * channels > most_tile_values && tiles.halve(2)) {
      }
      nn::SampleErrors errors(channels, normalization);
      for (Index tile = 0; tile < tiles.count(); ++tile) {
        const io::Box box = tiles.cells(tile);
        physics::Fields truth{.shape = Shape::of(1, box.size, channels),
                              .values = nn::read_box(data, sample, box, normalization)};
        std::vector<float> guess = pod.reconstruct(truth).values;
        for (float* values : {truth.values.data(), guess.data()}) normalization.add_profile(1, box, values);
        errors.add(truth.values, guess);
        meter.advance(volume(box.size));
      }
      table.add(errors);
    }
  });
  nn::Evaluation result = table.gather(group).front();
  Index coefficients = 0;
  for (Index sample = 0; sample < data.size(); ++sample) coefficients += pod.coefficients(data.extent(sample));
  result.ratio = static_cast<double>(nn::cells_in(data) * channels) / static_cast<double>(coefficients);
  return result;
}

void replace_errors(Json& physics, const Json& model, const std::optional<nn::Evaluation>& pod,
                    const io::Dataset& data) {
  const auto replace = [](Json& errors, const Json& all) {
    for (const auto& [name, value] : errors.items()) value = all.value(name, value);
  };
  replace(physics["model"], model);
  for (const char* baseline : {"persistence", "filtered"}) {
    if (physics.contains(baseline)) replace(physics[baseline], model.at(baseline));
  }
  if (!pod) return;
  physics["pod"].update(errors_json(*pod, data.channels()));
  physics["pod_wins"] = loses_to_pod(physics);
}

}  // namespace whorl::workflows
