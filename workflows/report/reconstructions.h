// Some fields, beside what a model and a baseline make of them.
#pragma once

#include <whorl/nn/infer/trained_model.h>
#include <whorl/physics/grid.h>
#include <whorl/physics/patch_pod.h>
#include <whorl/workflows/options/option.h>

namespace whorl::workflows {

struct Reconstructions {
  struct View {
    std::string name;  ///< "data", "model" and then "pod", "persistence" or "filtered", if there is one.
    physics::Fields fields;
  };

  /// Takes a bounded number of values: samples spread over the data, or a box of one that is very large.
  Reconstructions(const nn::TrainedModel& model, const std::optional<physics::PatchPod>& pod, const io::Dataset& data,
                  const io::Geometry& geometry, Device device);

  const physics::Fields& truth() const { return views.front().fields; }

  std::vector<View> views;
  std::vector<double> offsets;  ///< Physical values are the fields plus these, which would swamp them in float32.
  Words channels;
  Words directions;     ///< See `io::directions_of`.
  std::string letters;  ///< For the three axes; a space for one that the samples lack.
  physics::Grid grid;
  io::AxisSet has_coordinates{};
  std::vector<Index> samples;  ///< The targets'.
  Index first_sample;          ///< The number that the first of the data has in its files.
  bool is_cut = false;
  io::AxisSet has_edges{};  ///< Of its own, and not because it was cut.
  bool has_mixed_units = false;
};

/// With as many coefficients as the model has latent values, or a few less.
physics::PatchPod fit_pod(const nn::TrainedModel& model, const io::Dataset& training);

/// The one that is stored beside a run's model, if there is one.
std::optional<physics::PatchPod> stored_pod(const std::string& run, const nn::TrainedModel& model);

/// The run's, on the axes that this data spans, unless `--periodic` or `--vector` say otherwise.
io::Geometry geometry_for(const nn::TrainedModel& model, const io::Dataset& data, const std::string& periodic);

}  // namespace whorl::workflows
