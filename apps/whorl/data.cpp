#include <fmt/ranges.h>
#include <whorl/apps/whorl/data.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/io/statistics.h>

namespace whorl::app {

FlagGroup data_flags(io::Selection& selection) {
  return {
      "Data",
      {paths("data", selection.paths, "HDF5 files, folders or globs"),
       names("fields", "u,v,w", selection.fields, "The data sets that become channels"),
       text("axes", "tzyx", selection.axes, "A letter for each stored axis: t or n samples, c components, z y x space"),
       text("slice", ":,0:89,:", selection.slice, "NumPy-style ranges over the stored axes")}};
}

io::Dataset open(const io::Selection& selection, const dist::Group& group) {
  return group.agree_on([&] { return io::Dataset(selection); });
}

std::vector<io::Moments> measure_together(const io::Dataset& data, const dist::Group& group) {
  const auto parts = group.all_gather(group.agree_on([&] { return io::measure(data, group.shard()); }));
  std::vector<io::Moments> channels(data.channels().size());
  for (std::size_t i = 0; i < parts.size(); ++i) channels[i % channels.size()].merge(parts[i]);
  return channels;
}

bool has_one_extent(const io::Dataset& data) {
  const Extent smallest = data.smallest_extent();
  for (Index sample = 0; sample < data.size(); ++sample) {
    if (data.extent(sample) != smallest) return false;
  }
  return true;
}

std::string describe(const io::Dataset& data) {
  return fmt::format("{} of {}{} with {} ({})", count_of(data.size(), "sample"),
                     has_one_extent(data) ? "" : "at least ",
                     whorl::to_string(data.smallest_extent(), data.dimensions()),
                     count_of(std::ssize(data.channels()), "channel"), fmt::join(data.channels(), ", "));
}

}  // namespace whorl::app
