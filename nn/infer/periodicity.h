// Telling a field that spans whole periods of an axis from one that holds only a part of a period.
#pragma once

#include <whorl/nn/infer/field_source.h>
#include <whorl/nn/infer/trained_model.h>

namespace whorl::nn {

/// What is known about some fields of one size.
struct FieldEvidence {
  static constexpr Index most_samples = 8;

  Extent size{};
  std::optional<io::AxisSet> declared;    ///< The axes that the user calls periodic.
  io::AxisSet spanned{true, true, true};  ///< The axes that no slice has cut.
  std::array<double, 3> length{};         ///< In the units of the coordinates, or 0 if there are none.
  std::vector<FieldSource> samples;       ///< A few of the fields. Without any, only the facts above decide.
};

/// Returns the axes along which the fields repeat. Unless some are declared, those are the periodic axes of the model's
/// training data that these fields span: the values must not jump from one end to the other, and where they are too
/// rough or too few to show that, the length or the number of cells decides.
io::AxisSet periodic_axes(const TrainedModel& model, const FieldEvidence& evidence);

/// Does the same for the samples that have the size of the first, and heeds `Application::periodic`.
io::AxisSet periodic_axes(const TrainedModel& model, const io::Dataset& data);

/// Returns what the training data shows of the periodic axes of a model that has its normalisation.
std::array<Period, 3> measure_periods(const TrainedModel& model, const io::Dataset& training);

}  // namespace whorl::nn
