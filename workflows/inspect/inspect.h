// Showing what files hold, how Whorl reads them, and each channel's statistics.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/workflows/support/context.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace whorl::workflows {

struct InspectOptions {
  io::Selection data;
  std::optional<Index> stats_samples;  ///< How many samples to measure. Default: all, up to about 1 GiB.
  std::optional<Index> threads;        ///< For each rank. Default: its share of the cores.
};

struct InspectResult {
  struct Channel {
    std::string name;
    io::Moments moments;      ///< Of the values that are not masked, in the measured samples.
    double masked_share = 0;  ///< From 0 to 1.
  };

  io::Selection data;  ///< The selection, with its fields and axes filled in.
  Index samples = 0;
  Index measured_samples = 0;
  std::vector<Index> shape;  ///< The space sizes of the largest box that fits in every sample.
  std::vector<Channel> channels;
  std::vector<std::string> warnings;
  std::string json;  ///< All of the above, the arrays of the first file, and what an archive holds.
};

/// Opens the data and measures it. On the root, `show` gets a description for a person to read, piece by piece: the
/// first file's arrays come first, so that they are seen even if the selection turns out not to fit them.
/// An archive is described first. A bounded one has no values to measure, so its result has no channels.
InspectResult inspect(const Context& context, const InspectOptions& options,
                      const std::function<void(const std::string&)>& show = {});

}  // namespace whorl::workflows
