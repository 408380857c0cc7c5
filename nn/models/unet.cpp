// After Ronneberger, Fischer and Brox (2015), with strides for pooling and no norms, so that no sample's result depends
// on another's.
#include <whorl/core/check.h>
#include <whorl/nn/models/network.h>

namespace whorl::nn {

std::vector<std::string> unet_layers(const io::TaskSpec& task, Index width, Index depth) {
  constexpr Index most_channels = 4096;
  require(width > 0 && depth >= 0 && depth <= 10 && width << depth <= most_channels,
          "A unet of {} {} and {} {} would have more than {} channels at its bottom, which is the limit.",
          "width"_option, width, "depth"_option, depth, most_channels);
  const bool comes_back = !task.has_numeric_targets();
  const auto conv = [&](Index level, const char* options = "") {
    return fmt::format("conv {}{} silu", width << level, options);
  };
  std::vector<std::string> layers{conv(0)};
  for (Index level = 1; level <= depth; ++level) {
    if (comes_back) layers.emplace_back("keep");
    layers.insert(layers.end(), {conv(level, " stride=2"), conv(level)});
  }
  if (!comes_back) return layers;
  for (Index level = depth; level-- > 0;)
    layers.insert(layers.end(), {fmt::format("conv {} kernel=1", width << level), "upsample", "join", conv(level)});
  layers.emplace_back("conv out");
  return layers;
}

}  // namespace whorl::nn
