#include <whorl/core/check.h>
#include <whorl/io/select/space_axes.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/runs/init_normalization.h>
#include <whorl/workflows/runs/scaling.h>
#include <whorl/workflows/support/text.h>

#include <whorl/io/select/subsample.h>
#include <algorithm>
#include <cmath>

namespace whorl::workflows {
namespace {

using ChannelMoments = std::vector<io::Moments>;

double peak_of(const io::Moments& channel) { return std::max(channel.max - channel.mean, channel.mean - channel.min); }

bool lacks_few(const io::Moments& all, const io::Moments& most) {
  return all.count - most.count <= std::max(16.0, 2e-4 * all.count);
}

/// The moments of the measured samples, with and without the values far from the mean.
class Survey {
 public:
  Survey(const io::Dataset& data, Index samples, const dist::Group& group)
      : data_(data), samples_(samples), group_(group) {
    all_ = measure_together(data, group,
                            {.most_samples = samples,
                             .on_sample = [&](Index, const ChannelMoments& sample) { of_samples_.push_back(sample); }});
  }

  const ChannelMoments& all() const { return all_; }
  Index samples() const { return samples_; }
  bool has_more_than(const ChannelMoments& some) const {
    return !std::ranges::equal(some, all_, {}, &io::Moments::count, &io::Moments::count);
  }

  /// Returns the moments of the values within so many standard deviations. It reads the data only if any lie beyond.
  ChannelMoments within(const ChannelMoments& channels, double deviations) const {
    io::MeasureOptions options{.most_samples = samples_};
    bool has_others = false;
    for (const io::Moments& channel : channels) {
      const double spread = deviations * channel.std();
      options.within.emplace_back(std::max(channel.mean - spread, channel.min),
                                  std::min(channel.mean + spread, channel.max));
      has_others |= options.within.back() != std::pair(channel.min, channel.max);
    }
    return has_others ? measure_together(data_, group_, options) : channels;
  }

  /// Returns each channel's moments without its outliers. Outliers are few, occur in a minority of the samples, and
  /// stand apart from a flow that varies without them. Any other tall values are signal, such as sources or fronts.
  ChannelMoments without_outliers() const {
    constexpr double far = 30;  // standard deviations, beyond which at most 0.1% of any values lie
    constexpr int most_passes = 5;
    ChannelMoments result = all_;
    ChannelMoments rest = all_;
    for (int pass = 0; pass < most_passes; ++pass) {
      const ChannelMoments nearer = within(rest, far);
      bool has_changed = false;
      for (std::size_t c = 0; c < rest.size(); ++c) {
        const io::Moments& others = nearer[c];
        if (others.count == rest[c].count || others.max <= others.min || !are_rare(c, others)) continue;
        if (peak_of(others) <= far * others.std() || peak_of(rest[c]) > 100 * peak_of(others)) result[c] = others;
        rest[c] = others;
        has_changed = true;
      }
      if (!has_changed) break;
    }
    // Training copes with values up to this size, so they stay.
    for (std::size_t c = 0; c < result.size(); ++c) {
      const double farthest = std::max(all_[c].max - result[c].mean, result[c].mean - all_[c].min);
      if (farthest <= largest_signal * result[c].std()) result[c] = all_[c];
    }
    return result;
  }

 private:
  /// Whether the values of a channel outside the range of `others` are few, and in few samples.
  bool are_rare(std::size_t c, const io::Moments& others) const {
    const auto mine = std::ranges::count_if(of_samples_, [&](const ChannelMoments& sample) {
      return sample[c].min < others.min || sample[c].max > others.max;
    });
    return group_.sum(static_cast<double>(mine)) <= std::max(2.0, static_cast<double>(samples_) / 2) &&
           lacks_few(all_[c], others);
  }

  const io::Dataset& data_;
  Index samples_;
  const dist::Group& group_;
  ChannelMoments all_;
  std::vector<ChannelMoments> of_samples_;  // of this rank's share
};

/// A rare source may be absent from the measured samples, so a channel that is constant there gets a longer look.
Survey survey_of(const TrainPlan& plan, const io::Dataset& data, const dist::Group& group) {
  Survey survey(data, measured_samples(plan, data), group);
  const bool has_constant = std::ranges::any_of(survey.all(), [](const io::Moments& c) { return c.max <= c.min; });
  if (!has_constant || plan.samples.stats_samples || survey.samples() == data.size()) return survey;
  return {data, std::min(data.size(), 16 * survey.samples()), group};
}

/// Returns the least scale that a channel's peaks need, which is below its standard deviation for any ordinary flow.
/// At unit variance, the rare peaks of a sparse channel would take the latent and the gradient from the other channels.
double scale_for_peaks(const io::Moments& channel, const io::Moments& bulk) {
  constexpr double usual_peak = 10;
  const double for_the_tallest = 1.001 * peak_of(channel) / largest_signal;
  if (bulk.count == channel.count || bulk.m2 > channel.m2 / 2) return for_the_tallest;
  return std::max(for_the_tallest, std::sqrt((channel.m2 - bulk.m2) / (channel.count - bulk.count)) / usual_peak);
}

void set_scale(io::Normalization& normalization, std::size_t channel, double scale) {
  for (std::size_t i = channel; i < normalization.profile.size(); i += normalization.scale.size())
    normalization.profile[i] *= static_cast<float>(normalization.scale[channel] / scale);
  normalization.scale[channel] = scale;
}

/// Returns a sentence on each channel that seems to be in other units than `kept` was measured in.
Words in_other_units(const TrainPlan& plan, const io::Normalization& kept, const ChannelMoments& signal,
                     const Words& names) {
  Words sentences;
  for (std::size_t c = 0; c < signal.size(); ++c) {
    if (signal[c].count == 0) continue;
    const double distance = std::hypot(signal[c].mean - kept.offset[c], signal[c].std()) / kept.scale[c];
    if (distance <= largest_signal && (peak_of(signal[c]) == 0 || peak_of(signal[c]) * largest_signal >= kept.scale[c]))
      continue;
    sentences.push_back(fmt::format(
        "{} has the mean {:.4g} and the standard deviation {:.4g}, but {} has the offset {:.4g} and the scale {:.4g}.",
        names[c], signal[c].mean, signal[c].std(), plan.autoencoder ? plan.task.latent_of : plan.model.init,
        kept.offset[c], kept.scale[c]));
  }
  return sentences;
}

void warn_of_outliers(const Context& context, const std::string& name, const io::Moments& all,
                      const io::Moments& signal) {
  if (const auto outliers = static_cast<Index>(all.count - signal.count); outliers > 0) {
    context.say(fmt::format("Warning: {} has {} outside {:.4g} to {:.4g}. Training leaves out the extreme ones.", name,
                            count_of(outliers, "outlier"), signal.min, signal.max));
  }
}

/// Returns whether all of the signal lies within `largest_signal`, so that only outliers are beyond it.
bool holds_signal(const io::Normalization& normalization, const ChannelMoments& signal) {
  for (std::size_t c = 0; c < signal.size(); ++c) {
    const double offset = normalization.offset[c];
    if (std::max(signal[c].max - offset, offset - signal[c].min) > largest_signal * normalization.scale[c])
      return false;
  }
  return true;
}

Scaling scaling_of_init(const Context& context, const TrainPlan& plan, const io::Dataset& training,
                        const Survey& survey) {
  const io::Normalization kept = context.world.agree_on([&] { return normalization_of_init(plan, training); });
  const ChannelMoments signal = survey.without_outliers();
  if (!plan.autoencoder) {
    context.say(fmt::format("The normalisation is that of {}. {} standard measures it on this data.", plan.model.init,
                            "normalize"_option));
  }
  for (const std::string& sentence : in_other_units(plan, kept, signal, training.channels()))
    context.say(fmt::format("Warning: {} Is it in the same units?", sentence));
  if (!holds_signal(kept, signal)) return {.normalization = kept};
  for (std::size_t c = 0; c < signal.size(); ++c)
    warn_of_outliers(context, training.channels()[c], survey.all()[c], signal[c]);
  return {.normalization = kept, .has_outliers = survey.has_more_than(signal)};
}

}  // namespace

Index measured_samples(const TrainPlan& plan, const io::Dataset& data) {
  return std::min(data.size(), plan.samples.stats_samples.value_or(io::samples_worth_measuring(data)));
}

std::string normalize_for_units(const Context& context, const TrainPlan& plan, const io::Dataset& training) {
  const io::Normalization kept = context.world.agree_on([&] { return normalization_of_init(plan, training); });
  const Words misfits =
      in_other_units(plan, kept, survey_of(plan, training, context.world).without_outliers(), training.channels());
  if (misfits.empty()) return "init";
  std::string normalize = kept.profile.empty() ? plan.usual_normalize() : "profile";
  context.say(fmt::format("{} The data seems to be in other units, so this run takes {} {}, and not init.",
                          misfits.front(), "normalize"_option, normalize));
  return normalize;
}

Scaling measure_scaling(const Context& context, const TrainPlan& plan, const io::Dataset& training) {
  constexpr double bulk_deviations = 8;
  const dist::Group& group = context.world;
  const Survey survey = survey_of(plan, training, group);
  const std::vector<std::string>& names = training.channels();
  for (std::size_t c = 0; c < names.size(); ++c) {
    require(survey.all()[c].count > 0, "All of {} is masked in the samples that were measured. Leave it out of {}.",
            names[c], "fields"_option);
  }
  if (plan.samples.normalize == "none") return {};
  if (plan.samples.normalize == "init") return scaling_of_init(context, plan, training, survey);
  if (!plan.model.init.empty())
    context.say(fmt::format("The normalisation is measured on this data, and not taken from {}.", plan.model.init));
  if (plan.samples.normalize == "minmax") return {.normalization = io::Normalization::minmax(survey.all())};

  const ChannelMoments signal = survey.without_outliers();
  const ChannelMoments bulk = survey.within(signal, bulk_deviations);
  io::Normalization normalization = io::Normalization::standard(signal);
  if (plan.samples.normalize == "profile") {
    group.on_root([&] {
      const io::AxisSet averaged = io::declared_axes("periodic"_option, plan.samples.periodic, training);
      normalization = io::with_profile(normalization, training, averaged, survey.samples());
    });
    normalization = nn::normalization_from_text(group.broadcast(nn::to_text(normalization)));
  }
  for (std::size_t c = 0; c < names.size(); ++c) {
    warn_of_outliers(context, names[c], survey.all()[c], signal[c]);
    const double scale = scale_for_peaks(signal[c], bulk[c]);
    if (signal[c].max <= signal[c].min || scale <= signal[c].std()) continue;
    context.say(fmt::format("{} has rare tall peaks, so its scale is {:.3g} times its standard deviation.", names[c],
                            scale / signal[c].std()));
    set_scale(normalization, c, scale);
  }
  return {.normalization = normalization, .has_outliers = survey.has_more_than(signal)};
}

bool has_outliers(const Context& context, const TrainPlan& plan, const io::Dataset& validation,
                  const io::Normalization& normalization) {
  io::MeasureOptions options{.most_samples = measured_samples(plan, validation)};
  const ChannelMoments all = measure_together(validation, context.world, options);
  if (!plan.is_standardized()) return false;
  float largest_mean = 0;
  for (const float mean : normalization.profile) largest_mean = std::max(largest_mean, std::abs(mean));
  bool has_others = false;
  for (std::size_t c = 0; c < all.size(); ++c) {
    const double spread = (largest_signal + largest_mean) * normalization.scale[c];
    const auto [low, high] =
        options.within.emplace_back(normalization.offset[c] - spread, normalization.offset[c] + spread);
    has_others |= all[c].min < low || all[c].max > high;
  }
  return has_others && std::ranges::equal(all, measure_together(validation, context.world, options), lacks_few);
}

}  // namespace whorl::workflows
