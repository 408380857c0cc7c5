#include <whorl/io/loading/timeline.h>
#include <whorl/io/select/block.h>

#include <whorl/io/layouts/paths.h>
#include <algorithm>
#include <charconv>
#include <optional>
#include <ranges>

namespace whorl::io::detail {
namespace {

/// By how much each number in a name rises to the next name. Empty if a link needs none.
using Rise = std::vector<double>;

struct NumberedName {
  explicit NumberedName(const std::string& name) {
    for (std::size_t at = 0; at < name.size();) {
      const std::string_view number = number_at(name, at);
      pattern += number.empty() ? name[at] : '/';
      if (!number.empty()) std::from_chars(number.begin(), number.end(), numbers.emplace_back());
      at += std::max<std::size_t>(number.size(), 1);
    }
  }

  std::string pattern;
  std::vector<double> numbers;
};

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
  if (from.pattern != to.pattern) return std::nullopt;
  Rise rise;
  std::ranges::transform(to.numbers, from.numbers, std::back_inserter(rise), std::minus());
  return std::ranges::min(rise) >= 0 ? std::optional(rise) : std::nullopt;
}

Index times_of(const Block& block) {
  const std::size_t time = block.letters.find('t');
  return time == std::string::npos ? 1 : block.counts[time];
}

Index lanes_of(const Block& block) { return block.samples.count / times_of(block); }

/// The samples from one time step to the next.
Index inner_of(const Block& block) {
  Index inner = 1;
  for (std::size_t letter = block.letters.find('t') + 1; letter < block.letters.size(); ++letter) {
    if (role_of(block.letters[letter]) == Role::sample) inner *= block.counts[letter];
  }
  return inner;
}

std::optional<Rise> link_between(const Block& block, const Block& next, const std::string& files) {
  if (block.extent != next.extent || lanes_of(block) != lanes_of(next)) return std::nullopt;
  const Array& before = block.fields.front().array;
  const Array& after = next.fields.front().array;
  // An n before the space axes may well count times. One among them, as in "znx", cuts a snapshot into planes.
  const bool is_cut_up = block.letters.find('n') > block.letters.find_first_of("xyz");
  const bool are_snapshots = times_of(block) == 1 && times_of(next) == 1 && (lanes_of(block) == 1 || is_cut_up);
  const bool are_times = files == "times";
  if (before.file == after.file) return are_snapshots ? rise_between(before.path, after.path, are_times) : std::nullopt;
  if (!are_times && !(files.empty() && are_snapshots && before.path == after.path)) return std::nullopt;
  return rise_between(before.file, after.file, are_times);
}

/// For each block, whether the next goes on from it. Numbers that jump, as from "t5" to "t40" or from "Re100_t7" to
/// "Re200_t8", start something new.
std::vector<bool> links_of(std::span<const Block> blocks, const std::string& files) {
  std::vector<std::optional<Rise>> links(blocks.size());
  std::vector<Rise> rises;
  for (std::size_t i = 0; i + 1 < blocks.size(); ++i) {
    links[i] = link_between(blocks[i], blocks[i + 1], files);
    if (const std::optional<Rise>& rise = links[i]) rises.push_back(*rise);
  }
  std::ranges::sort(rises);
  const Rise usual = rises.empty() ? Rise() : rises[(rises.size() - 1) / 2];
  const auto is_near = [](double a, double b) { return a <= 1.5 * b && b <= 1.5 * a; };  // names round their times
  std::vector<bool> goes_on;
  goes_on.reserve(links.size());
  for (const std::optional<Rise>& rise : links) goes_on.push_back(rise && std::ranges::equal(*rise, usual, is_near));
  return goes_on;
}

}  // namespace

Timeline::Timeline(const Dataset& data, Index span) {
  const std::span<const Block> blocks = data.blocks();
  const std::span<const Block> all = data.whole().blocks();
  const std::vector<bool> goes_on = links_of(all, data.selection().files);
  Index first = 0;
  Index time = 0;
  for (Index i = 0; i < std::ssize(blocks); ++i) {
    const Block& block = blocks[i];
    pieces_.push_back({.first_sample = block.samples.first - data.range().first,
                       .first_time = time,
                       .times = times_of(block),
                       .inner = inner_of(block)});
    time += times_of(block);
    if (i + 1 < std::ssize(blocks) && goes_on[&block - all.data()]) continue;
    add_trajectories({.first = first, .count = i + 1 - first}, lanes_of(block), data.size(), span);
    first = i + 1;
    time = 0;
  }
}

void Timeline::add_trajectories(Range pieces, Index lanes, Index samples, Index span) {
  const Index times = pieces_.back().first_time + pieces_.back().times;
  for (Index lane = 0; lane < lanes; ++lane) {
    Trajectory trajectory{.pieces = pieces, .lane = lane, .first_window = windows_};
    const auto times_before = [&](Index sample) {
      const auto all = std::views::iota(Index{0}, times);
      return static_cast<Index>(
          std::ranges::partition_point(all, [&](Index time) { return sample_at(trajectory, time) < sample; }) -
          all.begin());
    };
    trajectory.first_time = times_before(0);
    const Index length = times_before(samples) - trajectory.first_time;
    longest_ = std::max(longest_, length);
    if (length < span) continue;
    trajectories_.push_back(trajectory);
    windows_ += length - span + 1;
  }
}

Index Timeline::sample_at(const Trajectory& trajectory, Index time) const {
  const auto pieces = std::span(pieces_).subspan(trajectory.pieces.first, trajectory.pieces.count);
  const Piece& piece = *(std::ranges::upper_bound(pieces, time, {}, &Piece::first_time) - 1);
  return piece.first_sample + (trajectory.lane / piece.inner * piece.times + time - piece.first_time) * piece.inner +
         trajectory.lane % piece.inner;
}

Index Timeline::sample(Index window, Index steps) const {
  const Trajectory& trajectory = *(std::ranges::upper_bound(trajectories_, window, {}, &Trajectory::first_window) - 1);
  return sample_at(trajectory, trajectory.first_time + window - trajectory.first_window + steps);
}

}  // namespace whorl::io::detail
