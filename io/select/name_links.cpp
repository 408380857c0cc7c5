// Which blocks follow one another where only their names can tell.
#include <whorl/io/layouts/names.h>
#include <whorl/io/select/series.h>

#include <algorithm>
#include <optional>

namespace whorl::io::detail {
namespace {

/// By how much each number in a name rises to the next name. Empty if a link needs none.
using Rise = std::vector<double>;

/// Nothing unless the paths differ in just one part. That must differ only by numbers, unless `any_name` will do.
std::optional<Rise> rise_between(const std::string& path, const std::string& next, bool any_name) {
  const std::vector<std::string> before = split(path, '/');
  const std::vector<std::string> after = split(next, '/');
  const auto [here, there] = std::ranges::mismatch(before, after);
  if (here == before.end() || there == after.end() || !std::equal(here + 1, before.end(), there + 1, after.end()))
    return std::nullopt;
  if (any_name) return Rise();
  const NumberedName from(*here);
  const NumberedName to(*there);
  if (from.pattern != to.pattern || from.numbers.size() != to.numbers.size() || from.numbers.empty())
    return std::nullopt;
  Rise rise;
  std::ranges::transform(to.numbers, from.numbers, std::back_inserter(rise), std::minus());
  return std::ranges::min(rise) >= 0 ? std::optional(rise) : std::nullopt;
}

std::optional<Rise> link_between(const Block& block, const Block& next, const std::string& files) {
  if (block.extent != next.extent || block.lanes() != next.lanes()) return std::nullopt;
  const Array& before = block.array();
  const Array& after = next.array();
  const bool are_snapshots = block.is_snapshot() && next.is_snapshot();
  const bool are_times = files == "times";
  if (before.file == after.file) return are_snapshots ? rise_between(before.path, after.path, are_times) : std::nullopt;
  // A file that is one array names it after itself.
  const bool is_one_variable = before.path == after.path || (!before.series.empty() && before.series == after.series &&
                                                             before.format != FileFormat::hdf5);
  if (!are_times && !(files.empty() && are_snapshots && is_one_variable)) return std::nullopt;
  return rise_between(before.file, after.file, are_times);
}

}  // namespace

// Numbers that jump, as from "t5" to "t40" or from "Re100_t7" to "Re200_t8", start something new.
void link_by_names(std::span<Block> blocks, const std::string& files) {
  std::vector<std::optional<Rise>> links(blocks.size());
  std::vector<Rise> rises;
  for (std::size_t i = 1; i < blocks.size(); ++i) {
    links[i] = link_between(blocks[i - 1], blocks[i], files);
    if (const std::optional<Rise>& rise = links[i]) rises.push_back(*rise);
  }
  std::ranges::sort(rises);
  const Rise usual = rises.empty() ? Rise() : rises[(rises.size() - 1) / 2];
  const auto is_near = [](double a, double b) { return a <= 1.5 * b && b <= 1.5 * a; };  // names round their times
  for (std::size_t i = 1; i < blocks.size(); ++i) {
    const std::optional<Rise>& rise = links[i];
    blocks[i].continues = rise && std::ranges::equal(*rise, usual, is_near);
  }
}

}  // namespace whorl::io::detail
