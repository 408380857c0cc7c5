#include <whorl/core/random.h>
#include <whorl/io/select/subsample.h>

#include <algorithm>

namespace whorl::io {

Index stratified_sample(Index samples, Index stratum, Index count) {
  const Index first = stratum * samples / count;
  return first + Random(0).below(stratum, (stratum + 1) * samples / count - first);
}

Index samples_worth_measuring(const Dataset& data) {
  constexpr Index most_values = Index{1} << 28;
  constexpr Index least_values_a_sample = 4096;  // opening its file costs as much
  const Index values = std::max(volume(data.extent(0)) * std::ssize(data.channels()), least_values_a_sample);
  return std::min(data.size(), std::max<Index>(2, most_values / values));
}

}  // namespace whorl::io
