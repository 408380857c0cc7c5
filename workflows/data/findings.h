// What `inspect` finds in the values.
#pragma once

#include <whorl/workflows/data/data.h>

namespace whorl::workflows {

struct Findings {
  Index samples = 0;  ///< That were measured.
  double cells = 0;   ///< In those.
  std::vector<io::Moments> channels;
  Words warnings;

  double masked_share(std::size_t channel) const { return 1 - channels[channel].count / cells; }
};

Findings examine(const io::Dataset& data, Index most_samples, const dist::Group& group);

}  // namespace whorl::workflows
