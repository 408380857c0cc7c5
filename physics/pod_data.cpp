#include <whorl/core/random.h>
#include <whorl/io/select/subsample.h>
#include <whorl/io/support/workers.h>
#include <whorl/physics/patches.h>
#include <whorl/physics/pod_data.h>
#include <whorl/physics/usual_spread.h>

#include <algorithm>
#include <numeric>

namespace whorl::physics {
namespace {

constexpr Index most_training_values = Index{1} << 25;
constexpr Index most_validation_values = Index{1} << 22;
constexpr Index enough_validation_fields = 5;

/// Reads up to `count` whole samples, spread over the data.
Fields read_whole_samples(const io::Dataset& data, const io::Normalization& normalization, Index count) {
  const Shape shape = Shape::of(std::min(count, data.size()), data.common_extent(), std::ssize(data.channels()));
  Fields fields{.shape = shape, .values = std::vector<float>(shape.size())};
  io::detail::parallel_for(shape.n, [&](Index i) {
    data.read(io::stratified_sample(data.size(), i, shape.n), {.size = shape.space()}, normalization,
              &fields.values[shape.offset(i, 0, 0, 0)]);
  });
  return fields;
}

/// Reads up to `count` samples, each as the same lines along its last axis.
Fields read_sample_lines(const io::Dataset& data, const io::Normalization& normalization, Index count) {
  const Extent field = data.common_extent();
  const Extent line{1, 1, std::min<Index>(field[2], 512)};
  const Shape shape = Shape::of(std::min(count, data.size()), {1, 32, line[2]}, std::ssize(data.channels()));
  Fields fields{.shape = shape, .values = std::vector<float>(shape.size())};
  io::detail::parallel_for(shape.n * shape.h, [&](Index i) {
    const Extent origin =
        each_axis([&](int axis) { return Random(axis).below(i % shape.h, field[axis] - line[axis] + 1); });
    data.read(io::stratified_sample(data.size(), i / shape.h, shape.n), {origin, line}, normalization,
              &fields.values[i * shape.w * shape.c]);
  });
  return fields;
}

/// Adds training fields to validation fields that are too few, up to `room` in all, and fills in masked training
/// values.
void share_fields(PodData& data, Index room) {
  // A choice among a dozen PODs that rests on one or two fields often picks one that fails on the next field.
  const Index lacking = std::min(enough_validation_fields, room) - data.validation.shape.n;
  if (lacking > 0 && data.validation.shape.space() == data.training.shape.space()) {
    data.shared = std::min(lacking, divide_up(data.training.shape.n, 4));
    const Fields last = samples_of(data.training, {.first = data.training.shape.n - data.shared, .count = data.shared});
    data.validation.values.insert(data.validation.values.end(), last.values.begin(), last.values.end());
    data.validation.shape.n += data.shared;
  }
  data.training = zero_filled(std::move(data.training));
}

/// One channel of one sample.
struct RestoredChannel {
  RestoredChannel(const Fields& fields, const Fields& restored, Index sample, Index channel) {
    const Shape& shape = fields.shape;
    double sum = 0;
    double squares = 0;
    double errors = 0;
    for (Index i = shape.offset(sample, 0, 0, 0) + channel; i < shape.offset(sample + 1, 0, 0, 0); i += shape.c) {
      const double value = fields.values[i];
      if (std::isnan(value)) continue;
      truth.count += 1;
      truth.min = std::min(truth.min, value);
      truth.max = std::max(truth.max, value);
      sum += value;
      squares += value * value;
      errors += (restored.values[i] - value) * (restored.values[i] - value);
    }
    if (truth.count == 0) return;
    truth.mean = std::clamp(sum / truth.count, truth.min, truth.max);
    truth.m2 = truth.max > truth.min ? std::max(squares - sum * truth.mean, 0.0) : 0;
    rms_error = std::sqrt(errors / truth.count);
  }

  io::Moments truth;
  double rms_error = 0;
};

}  // namespace

PodData PodData::read(const io::Dataset& training, const std::optional<io::Dataset>& validation,
                      const io::Normalization& normalization, const Extent& least) {
  const Shape field = Shape::of(1, training.smallest_extent(), std::ssize(training.channels()));
  const bool is_whole = training.has_one_extent() && field.size() <= most_whole_values;
  const bool is_comparable =
      validation && (!is_whole || (validation->has_one_extent() && validation->common_extent() == field.space()));
  PodData data{.field = field, .frames = training.size(), .is_whole = is_whole};
  data.training =
      is_whole ? read_whole_samples(training, normalization, std::min<Index>(most_training_values / field.size(), 1536))
               : read_pieces(training, normalization, least);

  const Shape piece = data.training.shape.with_samples(1);
  const Index room = std::clamp<Index>(most_validation_values / piece.size(), 1, 256);
  data.validation.shape = piece.with_samples(0);
  if (validation && is_comparable) {
    data.validation = is_whole ? read_whole_samples(*validation, normalization, room)
                               : spread_samples(read_pieces(*validation, normalization, least), room);
  }

  share_fields(data, room);
  return data;
}

PodData PodData::read_lines(const io::Dataset& training, const std::optional<io::Dataset>& validation,
                            const io::Normalization& normalization) {
  PodData data{
      .training = read_sample_lines(training, normalization, 128), .frames = training.size(), .is_whole = true};
  data.field = data.training.shape.with_samples(1);
  data.validation.shape = data.field.with_samples(0);
  if (validation && validation->has_one_extent() && validation->common_extent() == training.common_extent())
    data.validation = read_sample_lines(*validation, normalization, 16);
  share_fields(data, enough_validation_fields);
  return data;
}

Fields PodData::unshared() const {
  return samples_of(training, {.count = std::max<Index>(training.shape.n - shared, 1)});
}

ChannelErrors::ChannelErrors(const Fields& truth, const Fields& restored) {
  for (Index c = 0; c < truth.shape.c; ++c) {
    std::vector<SampleSpread> spreads;
    std::vector<double> errors;
    io::Moments all;
    for (Index n = 0; n < truth.shape.n; ++n) {
      const RestoredChannel sample(truth, restored, n, c);
      if (sample.truth.count == 0) continue;
      spreads.push_back(SampleSpread::of(sample.truth));
      errors.push_back(sample.rms_error);
      all.merge(sample.truth);
    }
    const double usual = usual_std(spreads, all);
    const auto varies = [&](const SampleSpread& sample) { return sample.std >= nearly_constant_share * usual; };
    const bool some_vary = std::ranges::any_of(spreads, varies);
    double total = 0;
    double count = 0;
    for (std::size_t n = 0; n < spreads.size() && usual > 0; ++n) {
      if (some_vary && !varies(spreads[n])) continue;
      total += errors[n] / (some_vary ? spreads[n].std : usual);
      count += 1;
    }
    vrmse.push_back(count > 0 ? total / count : 0);
    spread.push_back(usual);
    samples.push_back(count);
  }
}

double ChannelErrors::mean_vrmse() const {
  const double count = std::reduce(samples.begin(), samples.end());
  return count > 0 ? std::inner_product(vrmse.begin(), vrmse.end(), samples.begin(), 0.0) / count : 0;
}

}  // namespace whorl::physics
