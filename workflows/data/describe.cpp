#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/loading/sample_order.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/support/text.h>

namespace whorl::workflows {

std::string describe(const io::Dataset& data) {
  return fmt::format("{} of {}{} with {} ({})", count_of(data.size(), "sample"),
                     data.has_one_extent() ? "" : "at least ",
                     whorl::to_string(data.smallest_extent(), data.dimensions()),
                     count_of(std::ssize(data.channels()), "channel"), fmt::join(data.channels(), ", "));
}

std::string letters_of(const io::AxisSet& axes, const io::Dataset& data, const std::string& if_none) {
  std::string letters;
  for (int axis = 3 - data.dimensions(); axis < 3; ++axis) {
    if (axes[axis]) letters += data.space_letters()[axis + data.dimensions() - 3];
  }
  return letters.empty() ? if_none : letters;
}

std::optional<std::string> storage_warning(const io::Dataset& data, Index batch) {
  const io::detail::SampleOrder order(data, batch, 0);
  if (!order.outgrows_cache()) return std::nullopt;
  return fmt::format(
      "Up to {} samples are stored together, and they do not fit the cache, so training reads them many times over. "
      "Raise {}, or train on the output of whorl convert.",
      order.largest_group(), "cache"_option);
}

}  // namespace whorl::workflows
