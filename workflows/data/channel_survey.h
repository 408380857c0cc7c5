// Each channel's statistics, and warnings about values that would spoil training.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/select/dataset.h>
#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

struct ChannelSurvey {
  Index samples = 0;  ///< How many samples were measured.
  double cells = 0;   ///< How many cells those samples have in all.
  std::vector<io::Moments> channels;
  Words warnings;

  double masked_share(std::size_t channel) const { return 1 - channels[channel].count / cells; }
};

/// Measures up to `most_samples` samples, spread at random. All ranks get the same result.
ChannelSurvey survey_channels(const io::Dataset& data, Index most_samples, const dist::Group& group);

}  // namespace whorl::workflows
