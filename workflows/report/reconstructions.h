// A sample of the data's fields, beside a model's output for them and a baseline's.
#pragma once

#include <whorl/nn/infer/trained_model.h>
#include <whorl/physics/grid.h>
#include <whorl/workflows/report/baseline_pod.h>
#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

struct Reconstructions {
  /// One version of the fields.
  struct View {
    std::string name;  ///< "data", "model" and then "pod", "persistence" or "filtered", if there is one.
    physics::Fields fields;
  };

  /// Reads a bounded number of values: samples spread over the data, or a box cut from a very large sample.
  Reconstructions(const nn::TrainedModel& model, const std::optional<ComparedPod>& pod, const io::Dataset& data,
                  const io::Geometry& geometry, Device device);

  const physics::Fields& truth() const { return views.front().fields; }
  /// These return a name with its unit, such as "y (m)", or "y (cells)" if the file has no coordinates.
  std::string axis_label(int axis) const;
  std::string channel_label(Index channel) const;
  /// Returns a label with the square of a channel's unit, and with any further unit that multiplies that.
  std::string squared_label(const std::string& name, Index channel, const std::string& further = "") const;

  std::vector<View> views;
  std::vector<double> offsets;  ///< Add these for physical values. They are kept apart to save float32's digits.
  Words channels;
  Words units;  ///< Of each channel. Empty where the file names none.
  std::array<std::string, 3> axis_units;
  Words directions;     ///< See `io::directions_of`.
  std::string letters;  ///< The letter of each of the three axes, or a space if the data lacks that axis.
  physics::Grid grid;
  io::AxisSet has_coordinates{};
  std::vector<Index> samples;    ///< The index in the data of each target.
  Index first_sample;            ///< The index in the files of the data's first sample.
  bool is_cut = false;           ///< The fields are boxes cut from larger samples.
  io::AxisSet has_edges{};       ///< The axes that are not periodic in the data itself, before any cut.
  bool has_mixed_units = false;  ///< Only some axes have coordinates.
  std::string coverage;          ///< A sentence on which part of the data this is. Empty if it is all.
};

/// Copies a tile's values to their place in the last of the fields.
void place_tile(const io::Box& box, std::span<const float> values, physics::Fields& fields);

/// Returns the run's geometry, periodic only along the axes that `nn::periodic_axes` finds in this data. `vectors` in
/// the data's selection override the run's.
io::Geometry geometry_for(const nn::TrainedModel& model, const io::Dataset& data);

}  // namespace whorl::workflows
