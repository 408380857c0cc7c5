// The options of `encode` that say how large the error may be.
#pragma once

#include <whorl/codec/archive/coded_file.h>
#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

/// At most one of the three is given.
struct RequestedError {
  Words absolute;
  Words relative;
  std::optional<double> vrmse;

  bool is_bound() const { return !absolute.empty() || !relative.empty(); }
  /// If not, plain latents are written.
  bool is_asked_for() const { return is_bound() || vrmse.has_value(); }

  /// Returns the given number for each channel. A field's number stands for all of its components.
  std::vector<double> numbers_for(const io::Dataset& data) const;

  /// Reads the data if the bounds are relative.
  codec::Target target_for(const io::Dataset& data, const dist::Group& group) const;
};

/// Returns text such as "0.1 in u, 0.5 in v", or just "0.1" if all channels have the same bound.
std::string format_bounds(const std::vector<double>& bounds, const Words& channels);

}  // namespace whorl::workflows
