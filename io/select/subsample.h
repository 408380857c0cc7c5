// Choosing some samples to stand for all.
#pragma once

#include <whorl/io/select/dataset.h>

namespace whorl::io {

/// As many samples as hold about a gibibyte, and at least two.
Index samples_worth_measuring(const Dataset& data);

/// One from each of `count` equal stretches. Evenly spaced ones could all fall on the same plane of their files.
Index spread_sample(Index samples, Index stretch, Index count);

}  // namespace whorl::io
