#include <whorl/core/check.h>
#include <whorl/nn/infer/errors.h>
#include <whorl/physics/usual_spread.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>

namespace whorl::nn {
namespace {

/// Returns the sums over the values `channel`, `channel + channels`, ..., in the units that they come in.
ErrorSums sums_of_channel(std::span<const float> truth, std::span<const float> guess, Index channel, Index channels) {
  ErrorSums sums;
  io::Moments& moments = sums.truth;
  for (Index i = channel; i < std::ssize(truth); i += channels) {
    const double value = truth[i];
    if (std::isnan(value)) continue;
    const double error = std::isnan(guess[i]) ? HUGE_VAL : std::abs(guess[i] - value);
    sums.squared += error * error;
    sums.max_error = std::max(sums.max_error, error);
    moments.count += 1;
    moments.mean += value;
    moments.min = std::min(moments.min, value);
    moments.max = std::max(moments.max, value);
  }
  if (moments.count == 0) return sums;
  moments.mean = std::clamp(moments.mean / moments.count, moments.min, moments.max);
  for (Index i = channel; i < std::ssize(truth); i += channels) {
    if (!std::isnan(truth[i])) moments.m2 += (truth[i] - moments.mean) * (truth[i] - moments.mean);
  }
  return sums;
}

/// Returns the values of all ranks, which may each have a different number of them.
template <class T>
std::vector<T> from_all_ranks(const std::vector<T>& mine, const dist::Group& group) {
  if (group.size() == 1) return mine;
  std::vector<T> all;
  const std::string_view bytes(reinterpret_cast<const char*>(mine.data()), mine.size() * sizeof(T));
  for (const std::string& part : group.all_gather(std::string(bytes))) {
    if (part.empty()) continue;
    const std::size_t first = all.size();
    all.resize(first + part.size() / sizeof(T));
    std::memcpy(&all[first], part.data(), part.size());
  }
  return all;
}

/// Accumulates a mean, which is NaN until a value is added.
struct RunningMean {
  double sum = 0;
  double count = 0;

  void add(double value) {
    sum += value;
    count += 1;
  }
  double value() const { return count > 0 ? sum / count : NAN; }
};

}  // namespace

void ErrorSums::merge(const ErrorSums& other) {
  if (other.truth.count == 0) return;
  truth.merge(other.truth);
  squared += other.squared;
  max_error = std::max(max_error, other.max_error);
}

SampleErrors::SampleErrors(Index channels, const io::Normalization& normalization)
    : offset_(normalization.offset), scale_(normalization.scale), channels_(channels) {
  offset_.resize(channels, 0);
  scale_.resize(channels, 1);
}

SampleErrors& SampleErrors::add(std::span<const float> truth, std::span<const float> guess) {
  require(truth.size() == guess.size() && truth.size() % channels_.size() == 0,
          "SampleErrors: {} true values and {} guesses are not the same cells of {} channels.", truth.size(),
          guess.size(), channels_.size());
  for (Index c = 0; c < std::ssize(channels_); ++c) {
    ErrorSums piece = sums_of_channel(truth, guess, c, std::ssize(channels_));
    const double scale = scale_[c];
    for (double* value : {&piece.truth.mean, &piece.truth.min, &piece.truth.max}) *value = *value * scale + offset_[c];
    piece.truth.m2 *= scale * scale;
    piece.squared *= scale * scale;
    piece.max_error *= scale;
    channels_[c].merge(piece);
  }
  return *this;
}

ErrorTable::ErrorTable(Index channels, Index rows) : channels_(channels), samples_(rows), totals_(rows * channels) {}

void ErrorTable::add(const SampleErrors& sample, Index row) {
  samples_.at(row) += 1;
  for (Index c = 0; c < channels_; ++c) {
    const ErrorSums& sums = sample.channels().at(c);
    if (sums.truth.count == 0) continue;
    const Index entry = row * channels_ + c;
    totals_[entry].merge(sums);
    fields_.push_back({.entry = entry,
                       .std = sums.truth.std(),
                       .rms_error = std::sqrt(sums.squared / sums.truth.count),
                       .peak = physics::SampleSpread::of(sums.truth).peak});
  }
}

std::vector<Evaluation> ErrorTable::gather(const dist::Group& group, std::span<const double> usual_stds) const {
  std::vector<Evaluation> rows(samples_.size(), {.channels = std::vector<Errors>(channels_)});
  const std::vector<Index> samples = group.all_gather(samples_);
  for (std::size_t i = 0; i < samples.size(); ++i) rows[i % rows.size()].samples += samples[i];

  std::vector<ErrorSums> totals(totals_.size());
  std::vector<ErrorSums> whole_channels(channels_);
  const std::vector<ErrorSums> parts = group.all_gather(totals_);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    totals[i % totals.size()].merge(parts[i]);
    whole_channels[i % channels_].merge(parts[i]);
  }

  // In this order, the sums below do not depend on which rank had which sample.
  std::vector<Field> fields = from_all_ranks(fields_, group);
  std::ranges::sort(fields, {}, [](const Field& field) { return std::tie(field.entry, field.std, field.rms_error); });

  std::vector<double> usual(usual_stds.begin(), usual_stds.end());
  if (usual.empty()) {
    std::vector<std::vector<physics::SampleSpread>> spreads(channels_);
    for (const Field& field : fields) spreads[field.entry % channels_].push_back({field.std, field.peak});
    for (Index c = 0; c < channels_; ++c) usual.push_back(physics::usual_std(spreads[c], whole_channels[c].truth));
  }

  auto field = fields.begin();
  for (Index row = 0; row < std::ssize(rows); ++row) {
    Errors& overall = rows[row].overall;
    ErrorSums all;
    RunningMean all_vrmse;
    RunningMean noise_over_peak;
    for (Index c = 0; c < channels_; ++c) {
      const Index entry = row * channels_ + c;
      const ErrorSums& sums = totals[entry];
      Errors& errors = rows[row].channels[c];
      errors = {
          .mse = sums.squared / sums.truth.count, .max_error = sums.max_error, .psnr = NAN, .usual_std = usual[c]};

      // A constant channel gives no scale for an error, but an infinite error needs none.
      RunningMean varying;
      RunningMean at_rest;
      for (; field != fields.end() && field->entry == entry; ++field) {
        const bool is_finite = std::isfinite(field->rms_error);
        if (usual[c] == 0 && is_finite) continue;
        if (is_finite && field->std < physics::nearly_constant_share * usual[c]) {
          at_rest.add(field->rms_error / usual[c]);
        } else {
          varying.add(field->rms_error / field->std);
        }
      }
      const RunningMean& vrmse = varying.count > 0 ? varying : at_rest;
      errors.vrmse = vrmse.value();
      errors.nearly_constant = static_cast<Index>(at_rest.count);
      errors.nearly_constant_error = at_rest.value();
      all_vrmse = {.sum = all_vrmse.sum + vrmse.sum, .count = all_vrmse.count + vrmse.count};

      if (const double peak = sums.truth.max - sums.truth.min; peak > 0 || std::isinf(errors.mse)) {
        errors.psnr = -10 * std::log10(errors.mse / (peak * peak));
        noise_over_peak.add(errors.mse / (peak * peak));
      }
      all.merge(sums);
      overall.nearly_constant += errors.nearly_constant;
    }
    overall.mse = all.squared / all.truth.count;
    overall.vrmse = all_vrmse.value();
    overall.max_error = all.max_error;
    overall.psnr = -10 * std::log10(noise_over_peak.value());
  }
  return rows;
}

}  // namespace whorl::nn
