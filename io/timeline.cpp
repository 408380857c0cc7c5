#include <whorl/io/block.h>
#include <whorl/io/timeline.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <ranges>

namespace whorl::io::detail {
namespace {

struct NumberedName {
  explicit NumberedName(const std::string& name) {
    for (const char* at = name.data(); at != name.data() + name.size();) {
      if (std::isdigit(static_cast<unsigned char>(*at)) == 0) {
        pattern += *at++;
        continue;
      }
      pattern += '/';
      at = std::from_chars(at, name.data() + name.size(), numbers.emplace_back()).ptr;
    }
  }

  std::string pattern;
  std::vector<double> numbers;
};

/// "t9" goes on as "t10". A number that falls, as from "run1_t9" to "run2_t0", starts something new.
bool counts_on(const std::string& name, const std::string& next) {
  const NumberedName before(name);
  const NumberedName after(next);
  return before.pattern == after.pattern && std::ranges::equal(before.numbers, after.numbers, std::less_equal());
}

/// Whether two paths differ in just one part. Unless `any_name` will do, that must count on.
bool is_next(const std::string& path, const std::string& next, bool any_name) {
  const std::vector<std::string> before = split(path, '/');
  const std::vector<std::string> after = split(next, '/');
  const auto [here, there] = std::ranges::mismatch(before, after);
  return here != before.end() && there != after.end() && std::equal(here + 1, before.end(), there + 1, after.end()) &&
         (any_name || counts_on(*here, *there));
}

Index times_of(const Block& block) {
  const std::size_t time = block.letters.find('t');
  return time == std::string::npos ? 1 : block.counts[time];
}

Index lanes_of(const Block& block) { return block.samples.count / times_of(block); }

/// The samples from one time step to the next.
Index inner_of(const Block& block) {
  Index inner = 1;
  for (std::size_t letter = block.letters.size(); letter-- > 0 && block.letters[letter] != 't';) {
    if (role_of(block.letters[letter]) == Role::sample) inner *= block.counts[letter];
  }
  return inner;
}

bool continues(const Block& block, const Block& next, const std::string& files) {
  if (block.extent != next.extent || lanes_of(block) != lanes_of(next)) return false;
  const Array& before = block.fields.front().array;
  const Array& after = next.fields.front().array;
  // An n before the space axes may well count times. One among them, as in "znx", cuts a snapshot into planes.
  const bool is_cut_up = block.letters.find('n') > block.letters.find_first_of("xyz");
  const bool are_snapshots = times_of(block) == 1 && times_of(next) == 1 && (lanes_of(block) == 1 || is_cut_up);
  if (before.file == after.file) return are_snapshots && is_next(before.path, after.path, /*any_name=*/false);
  if (files == "times") return is_next(before.file, after.file, /*any_name=*/true);
  return files.empty() && are_snapshots && before.path == after.path &&
         is_next(before.file, after.file, /*any_name=*/false);
}

}  // namespace

Timeline::Timeline(const Dataset& data, Index span) {
  const std::span<const Block> blocks = data.blocks();
  Index first = 0;
  Index time = 0;
  for (Index i = 0; i < std::ssize(blocks); ++i) {
    const Block& block = blocks[i];
    pieces_.push_back({.first_sample = block.samples.first - data.range().first,
                       .first_time = time,
                       .times = times_of(block),
                       .inner = inner_of(block)});
    time += times_of(block);
    if (i + 1 < std::ssize(blocks) && continues(block, blocks[i + 1], data.selection().files)) continue;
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
