// Chooses a representative subset of a data set's samples.
#pragma once

#include <whorl/io/select/dataset.h>

namespace whorl::io {

/// Returns the number of samples that hold about a gibibyte, but at least two.
Index samples_worth_measuring(const Dataset& data);

/// Divides `samples` into `count` equal strata, and returns a fixed pseudo-random sample from number `stratum`. Evenly
/// spaced samples could all be the same plane of their files.
Index stratified_sample(Index samples, Index stratum, Index count);

}  // namespace whorl::io
