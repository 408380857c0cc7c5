#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/workflows/data/channel_survey.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/data/open_data.h>

#include <algorithm>
#include <cmath>

namespace whorl::workflows {
namespace {

/// The standard deviations from the mean at which a value is an outlier. Turbulent velocities stay within about six.
constexpr double outlier_distance = 8;
constexpr std::size_t most_named = 5;

struct Extreme {
  Index sample = -1;
  double value = 0;
};

/// The samples with a channel's highest and lowest values.
class Extremes {
 public:
  void see(Index sample, const io::Moments& moments) {
    if (moments.count == 0) return;
    keep(highest_, {sample, moments.max}, 1);
    keep(lowest_, {sample, moments.min}, -1);
  }

  /// Returns a list of fixed length, so that the ranks can gather theirs. Unused entries have no sample.
  std::vector<Extreme> all() const {
    std::vector<Extreme> both = highest_;
    both.insert(both.end(), lowest_.begin(), lowest_.end());
    both.resize(2 * (most_named + 1));
    return both;
  }

 private:
  static void keep(std::vector<Extreme>& kept, Extreme candidate, double sign) {
    kept.insert(
        std::ranges::find_if(kept, [&](const Extreme& other) { return sign * other.value < sign * candidate.value; }),
        candidate);
    if (kept.size() > most_named + 1) kept.pop_back();
  }

  std::vector<Extreme> highest_;
  std::vector<Extreme> lowest_;
};

void warn_of_outliers(const io::Dataset& data, std::size_t channel, std::vector<Extreme> extremes,
                      ChannelSurvey& survey) {
  const io::Moments& moments = survey.channels[channel];
  const auto distance = [&](const Extreme& extreme) { return std::abs(extreme.value - moments.mean) / moments.std(); };
  std::erase_if(extremes,
                [&](const Extreme& extreme) { return extreme.sample < 0 || !(distance(extreme) > outlier_distance); });
  if (extremes.empty()) return;
  std::ranges::stable_sort(extremes, std::greater(), distance);
  std::vector<Index> samples;
  for (const Extreme& extreme : extremes) {
    if (std::ranges::count(samples, extreme.sample) == 0) samples.push_back(extreme.sample);
  }
  const bool has_more = samples.size() > most_named;
  samples.resize(std::min(samples.size(), most_named));
  survey.warnings.push_back(fmt::format(
      "{} has outliers in sample{} {}{}. The worst, {:.4g} in {}, lies {:.0f} standard deviations from the mean.",
      data.channels()[channel], samples.size() > 1 ? "s" : "", fmt::join(samples, ", "), has_more ? " and more" : "",
      extremes[0].value, data.file_of(samples[0]), distance(extremes[0])));
}

bool is_stored_as_float(const io::Dataset& data, Index channel) {
  const std::span<const io::detail::Block> blocks = data.blocks();
  const auto& fields = blocks.front().fields;
  const auto field = std::ranges::upper_bound(fields, channel, {}, &io::detail::Field::first_channel) - 1;
  return field->array.type.fits_float();
}

void warn_of_spread(const io::Dataset& data, std::size_t channel, ChannelSurvey& survey) {
  const io::Moments& moments = survey.channels[channel];
  const auto warn = [&](const std::string& text) { survey.warnings.push_back(data.channels()[channel] + text); };
  if (const double share = survey.masked_share(channel); share > 0)
    warn(fmt::format(" is masked in {:.3g}% of its cells.", 100 * share));
  if (moments.min == moments.max) {
    warn(fmt::format(" is constant, at {:g}. There is nothing to learn of it: leave it out of {}.", moments.min,
                     "fields"_option));
  } else if (moments.std() < 1e-5 * std::abs(moments.mean)) {
    warn(fmt::format(" varies by only {:.1e} of its mean. {}", moments.std() / std::abs(moments.mean),
                     is_stored_as_float(data, static_cast<Index>(channel))
                         ? "Its type keeps few digits of that."
                         : "Training keeps that, but the float32 files of convert and decode keep few digits of it."));
  }
}

}  // namespace

ChannelSurvey survey_channels(const io::Dataset& data, Index most_samples, const dist::Group& group) {
  ChannelSurvey survey{.samples = std::min(most_samples, data.size())};
  std::vector<Extremes> extremes(data.channels().size());
  const auto see = [&](Index sample, const std::vector<io::Moments>& channels) {
    survey.cells += static_cast<double>(volume(data.extent(sample)));
    for (std::size_t c = 0; c < channels.size(); ++c) extremes[c].see(sample, channels[c]);
  };
  survey.channels = measure_together(data, group, {.most_samples = most_samples, .on_sample = see});
  survey.cells = group.sum(survey.cells);

  for (std::size_t c = 0; c < extremes.size(); ++c) {
    warn_of_spread(data, c, survey);
    warn_of_outliers(data, c, group.all_gather(extremes[c].all()), survey);
  }
  if (!data.has_one_extent())
    survey.warnings.push_back(fmt::format("The samples differ in size, so training needs a {}.", "crop"_option));
  if (const auto advice = storage_warning(data, 1)) survey.warnings.push_back(*advice);
  return survey;
}

}  // namespace whorl::workflows
