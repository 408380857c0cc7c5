// A *leg* is a run of blocks, in the order of their names, through which time only rises: one run of a solver. Legs are
// joined if one starts after the other has ended, or if it restarts from one of the other's states. Legs that share
// times but not values, such as the members of an ensemble, stay apart.
#include <whorl/core/check.h>
#include <whorl/io/layouts/names.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/select/same_state.h>
#include <whorl/io/select/series.h>
#include <whorl/io/select/times.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <set>

namespace whorl::io::detail {
namespace {

using Leg = std::vector<Block>;

double start_of(const Block& block) { return block.times.values.front(); }
double end_of(const Block& block) { return block.times.values.back(); }
double start_of_leg(const Leg& leg) { return start_of(leg.front()); }

bool rises(const Block& block) {
  return std::ranges::adjacent_find(block.times.values, std::greater_equal()) == block.times.values.end();
}

std::filesystem::path path_of(const Block& block) { return block.array().file; }

std::vector<double> times_in(std::span<const Block> blocks) {
  std::vector<double> times;
  for (const Block& block : blocks) times.insert(times.end(), block.times.values.begin(), block.times.values.end());
  return times;
}

/// Calls `visit` with each run of items that have the same key.
template <class Item, class Key>
void for_each_group(std::span<Item> items, const Key& key, const std::function<void(std::span<Item>)>& visit) {
  while (!items.empty()) {
    const auto first_key = key(items.front());
    const auto end = std::ranges::find_if(items, [&](const Item& item) { return key(item) != first_key; });
    visit(items.first(end - items.begin()));
    items = items.subspan(end - items.begin());
  }
}

/// Whether the files' names leave room for several simulations, as "Re100_t7" and "Re200_t7" do.
bool may_be_several_runs(std::span<const Block> blocks) {
  std::map<std::string, std::vector<std::set<double>>> families;
  for (const Block& block : blocks) {
    const NumberedName name(path_of(block).filename().native());
    std::vector<std::set<double>>& numbers = families[name.pattern];
    numbers.resize(std::max(numbers.size(), name.numbers.size()));
    for (std::size_t i = 0; i < name.numbers.size(); ++i) numbers[i].insert(name.numbers[i]);
  }
  Index counters = 0;
  for (const auto& [pattern, numbers] : families)
    counters += std::ranges::count_if(numbers, [](const std::set<double>& values) { return values.size() > 1; });
  return counters > 1;
}

class SeriesJoiner {
 public:
  SeriesJoiner(const Selection& selection, std::span<const Block> blocks)
      : are_times_(selection.files == "times"), drops_repeats_(selection.joining == Joining::series) {
    const double step = std::abs(UsualStep(times_in(blocks)).step);
    double rounding = 0;
    for (const Block& block : blocks) rounding = std::max(rounding, block.times.rounding);
    tolerance_ = std::min(1e-3 * step + rounding, step / 4);
  }

  std::vector<Block> join(std::vector<Block> blocks) {
    for_each_group<Block>(blocks, [](const Block& block) { return path_of(block).parent_path(); }, sort_folder);
    std::vector<Leg> legs = legs_of(std::move(blocks));
    if (can_be_sorted(legs) && !sort_if_one_series(legs)) {
      for_each_group<Leg>(
          legs, [](const Leg& leg) { return path_of(leg.front()).parent_path(); },
          [&](std::span<Leg> of_folder) { sort_if_one_series(of_folder); });
    }
    std::vector<Block> joined;
    for (auto leg = legs.begin(); leg != legs.end();) {
      Leg series = std::move(*leg);
      for (++leg; leg != legs.end() && can_follow(series, *leg); ++leg) append(series, std::move(*leg));
      for (std::size_t i = 1; i < series.size(); ++i) series[i].continues = goes_on(series[i - 1], series[i]);
      std::ranges::move(series, std::back_inserter(joined));
    }
    return joined;
  }

  Index repeats() const { return repeats_; }
  const std::string& first_repeating_file() const { return first_repeating_file_; }

 private:
  /// Sorts files whose times interleave, unless they may be of several simulations.
  static void sort_folder(std::span<Block> blocks) {
    if (std::ranges::is_sorted(blocks, {}, start_of) || std::ranges::adjacent_find(blocks, {}, path_of) != blocks.end())
      return;
    std::vector<double> times = times_in(blocks);
    std::ranges::sort(times);
    if (std::ranges::adjacent_find(times) != times.end() || std::ssize(times) > std::ssize(blocks)) return;
    const UsualStep usual(times);
    Index even = 0;
    for (std::size_t i = 1; i < times.size(); ++i) even += usual.fits(times[i] - times[i - 1]) ? 1 : 0;
    // A few runs that write in turn make even times too, but each of them has a longer step.
    const double runs = UsualStep(times_in(blocks)).step / usual.step;
    const bool is_one_run = 20 * even >= 19 * (std::ssize(times) - 1) && (runs < 1.5 || runs > 16);
    if (is_one_run || !may_be_several_runs(blocks)) std::ranges::sort(blocks, {}, start_of);
  }

  static bool are_alike(const Block& a, const Block& b) {
    return a.extent == b.extent && a.lanes() == b.lanes() && rises(a) && rises(b);
  }

  std::vector<Leg> legs_of(std::vector<Block> blocks) {
    std::vector<Leg> legs;
    for (Block& whole_block : blocks) {
      for (Block& block : without_abandoned_steps(std::move(whole_block))) {
        const Block* last = legs.empty() ? nullptr : &legs.back().back();
        if (last == nullptr || !are_alike(*last, block) || start_of(block) <= end_of(*last) + tolerance_ ||
            path_of(*last).parent_path() != path_of(block).parent_path() ||
            (path_of(*last) != path_of(block) && !is_next(*last, block)))
          legs.emplace_back();
        legs.back().push_back(std::move(block));
      }
    }
    return legs;
  }

  /// A solver that appends to its file after a restart leaves steps there that it then writes again.
  std::vector<Block> without_abandoned_steps(Block block) {
    const std::vector<double>& times = block.times.values;
    std::vector<Block> pieces;
    Index first = 0;
    Index rising_from = 0;
    for (Index next = 1; next < std::ssize(times) && drops_repeats_; ++next) {
      if (times[next] > times[next - 1] + tolerance_) continue;
      const Index start = std::exchange(rising_from, next);
      const Index again =
          std::lower_bound(times.begin() + start, times.begin() + next, times[next] - tolerance_) - times.begin();
      // Trajectories in one file may share their initial state, so a rerun from there must repeat a later one.
      Index later = 0;
      while (again == start && again + later + 1 < next && next + later + 1 < std::ssize(times) &&
             is_same(times[again + later + 1], times[next + later + 1]))
        ++later;
      if (again == next || !is_same(times[again], times[next]) || (again == start && later == 0) ||
          !have_same_values(block, again + later, block, next + later))
        continue;
      if (again > first) pieces.push_back(block.with_steps({.first = first, .count = again - first}));
      count_repeats(next - again, block);
      first = next;
    }
    pieces.push_back(first > 0 ? block.with_steps({.first = first, .count = std::ssize(times) - first})
                               : std::move(block));
    return pieces;
  }

  /// The blocks of one file keep their order, in which its other data sets describe them.
  static bool can_be_sorted(std::span<const Leg> legs) {
    return std::ranges::adjacent_find(
               legs, [](const Leg& a, const Leg& b) { return path_of(a.back()) == path_of(b.front()); }) == legs.end();
  }

  bool sort_if_one_series(std::span<Leg> legs) {
    if (std::ranges::is_sorted(legs, {}, start_of_leg)) return legs.size() == 1;
    std::vector<const Leg*> order;
    for (const Leg& leg : legs) order.push_back(&leg);
    std::ranges::stable_sort(order, {}, [](const Leg* leg) { return start_of_leg(*leg); });
    const Leg* latest = order.front();
    for (const Leg* leg : std::span(order).subspan(1)) {
      if (!can_follow(*latest, *leg)) return false;
      if (end_of(leg->back()) > end_of(latest->back())) latest = leg;
    }
    std::ranges::stable_sort(legs, {}, start_of_leg);
    return true;
  }

  bool is_same(double a, double b) const { return std::abs(a - b) <= tolerance_; }

  bool can_follow(const Leg& earlier, const Leg& later) {
    const Block& last = earlier.back();
    const Block& next = later.front();
    if (!are_alike(last, next) || start_of(next) < start_of_leg(earlier) - tolerance_) return false;
    if (start_of(next) > end_of(last) + tolerance_) return true;
    if (!drops_repeats_) return false;
    // Trajectories may share their initial state, which may also have a file of its own. A rerun shares later ones.
    const bool start_together = is_same(start_of(next), start_of_leg(earlier));
    const bool is_one_a_state = (start_of_leg(earlier) == end_of(last)) != (start_of(next) == end_of(later.back()));
    // If the user says that such files are times, a restart need not reproduce the earlier values.
    const bool is_trusted = are_times_ && !start_together && last.time_steps() > 1 &&
                            (path_of(last).parent_path() == path_of(next).parent_path() ||
                             path_of(last).filename() == path_of(next).filename());
    if (is_trusted && end_of(later.back()) > end_of(last)) return true;
    // A leg within another is dropped whole, so it must add no time of its own.
    const auto is_shared = [&](double time) { return find_time(earlier, time).first != nullptr; };
    const std::vector<double> times = times_in(later);
    if (times.back() < end_of(last) + tolerance_ && !std::ranges::all_of(times, is_shared)) return false;
    const auto shared = std::ranges::find_if(times.rbegin(), times.rend(), is_shared);
    if (shared == times.rend() || (start_together && !are_times_ && !is_one_a_state && *shared == times.front()))
      return false;
    const auto [ours, our_step] = find_time(earlier, *shared);
    const auto [theirs, their_step] = find_time(later, *shared);
    return is_trusted || have_same_values(*ours, our_step, *theirs, their_step);
  }

  /// Returns the block and the step that have a time, or null.
  std::pair<const Block*, Index> find_time(const Leg& leg, double time) const {
    const auto block = std::ranges::lower_bound(leg, time - tolerance_, {}, end_of);
    if (block == leg.end()) return {};
    const auto found = std::ranges::lower_bound(block->times.values, time - tolerance_);
    return {is_same(*found, time) ? &*block : nullptr, found - block->times.values.begin()};
  }

  bool have_same_values(const Block& a, Index step_a, const Block& b, Index step_b) {
    return are_same_state(reader_, a, step_a * a.inner_samples(), b, step_b * b.inner_samples());
  }

  /// The later leg's steps replace the earlier's, since the run went on from those.
  void append(Leg& series, Leg later) {
    if (end_of(later.back()) < end_of(series.back()) + tolerance_) {
      for (const Block& block : later) count_repeats(block.time_steps(), block);
      return;
    }
    const double restart = start_of_leg(later) - tolerance_;
    while (!series.empty() && end_of(series.back()) >= restart) {
      Block& last = series.back();
      const Index kept = std::ranges::lower_bound(last.times.values, restart) - last.times.values.begin();
      count_repeats(last.time_steps() - kept, later.front());
      if (kept > 0) {
        last = last.with_steps({.count = kept});
      } else {
        series.pop_back();
      }
    }
    std::ranges::move(later, std::back_inserter(series));
  }

  void count_repeats(Index steps, const Block& block) {
    if (repeats_ == 0) first_repeating_file_ = block.array().file;
    repeats_ += steps;
  }

  /// Whether a block is the next part of the same output, and not another run that merely lies later.
  bool goes_on(const Block& block, const Block& next) const {
    const bool may_count_times = block.letters.find('t') == std::string::npos && !block.is_snapshot();
    return are_times_ || (!may_count_times && is_next(block, next));
  }

  static bool is_next(const Block& block, const Block& next) {
    if (block.time_steps() == 1 && next.time_steps() == 1) return true;
    const UsualStep usual(block.time_steps() > 1 ? block.times.values : next.times.values);
    return start_of(next) - end_of(block) <= 1.5 * usual.step;
  }

  bool are_times_;
  bool drops_repeats_;
  double tolerance_;  // within which two times are the same
  ArrayReader reader_{/*masks=*/true, /*cache_bytes=*/Index{16} << 20};
  Index repeats_ = 0;
  std::string first_repeating_file_;
};

/// A writer may give every file the same time, which then says nothing of their order.
bool does_time_pass(std::span<const Block> blocks) {
  if (std::ranges::any_of(blocks, [](const Block& block) { return block.times.values.empty(); })) return false;
  const std::vector<double> times = times_in(blocks);
  const Index changes =
      std::transform_reduce(times.begin() + 1, times.end(), times.begin(), Index{0}, std::plus(), std::not_equal_to());
  return 2 * changes >= std::ssize(times) - 1 && changes > 0;
}

std::vector<std::string> files_in_order(std::span<const Block> blocks) {
  std::vector<std::string> files;
  for (const Block& block : blocks) files.push_back(block.array().file);
  return files;
}

}  // namespace

void join_series(std::vector<Block>& blocks, const Selection& selection, std::vector<std::string>& notes) {
  if (selection.joining != Joining::none && !to_common_units(blocks)) {
    notes.emplace_back(
        "The files' times are not used, since their units or calendars cannot be converted into one another.");
    for (Block& block : blocks) block.times = {};
  }
  if (selection.joining == Joining::none || selection.files == "trajectories" || !does_time_pass(blocks)) {
    link_by_names(blocks, selection.files);
    return;
  }
  SeriesJoiner joiner(selection, blocks);
  blocks = joiner.join(std::move(blocks));
  if (!std::ranges::is_sorted(files_in_order(blocks), natural_less))
    notes.emplace_back("The files are taken in the order of their times, which is not that of their names.");
  const auto crosses_folders = [](const Block& block, const Block& next) {
    return next.continues && next.time_steps() > 1 && path_of(block).parent_path() != path_of(next).parent_path();
  };
  if (const auto found = std::ranges::adjacent_find(blocks, crosses_folders);
      found != blocks.end() && selection.files.empty()) {
    notes.push_back(
        fmt::format("By its times, {} continues {}. If they are separate simulations, give {} trajectories.",
                    found[1].array().file, found->array().file, "files"_option));
  }
  if (joiner.repeats() > 0) {
    notes.push_back(
        fmt::format("Times overlap, first in {}, as after a restart. Each time counts once, which leaves out {} "
                    "step{}. {} trajectories keeps them all.",
                    joiner.first_repeating_file(), joiner.repeats(), joiner.repeats() > 1 ? "s" : "", "files"_option));
  }
}

std::vector<Range> series_in(std::span<const Block> blocks) {
  std::vector<Range> series;
  for (Index i = 0; i < std::ssize(blocks); ++i) {
    if (series.empty() || !blocks[i].continues) series.push_back({.first = i});
    ++series.back().count;
  }
  return series;
}

void slice_series(std::vector<Block>& blocks, const std::string& range, const Selection& selection) {
  std::vector<Block> sliced;
  const bool is_joined = selection.joining != Joining::none;
  std::vector<Range> all = is_joined ? series_in(blocks) : std::vector<Range>();
  for (Index i = 0; i < std::ssize(blocks) && !is_joined; ++i) all.push_back({.first = i, .count = 1});
  for (const Range series : all) {
    const std::span<const Block> members = std::span(blocks).subspan(series.first, series.count);
    const Index length =
        std::transform_reduce(members.begin(), members.end(), Index{0}, std::plus(), std::mem_fn(&Block::time_steps));
    const StridedRange steps = parse_range(range, length, selection.slice);
    require(steps.count > 0, "{} {}: '{}' selects nothing from the axis t of {}, whose length is {}.", "slice"_option,
            selection.slice, range, members.front().array().title(), length);
    Index start = 0;
    bool continues = !is_joined && members.front().continues;
    for (const Block& block : members) {
      if (const std::optional<Overlap> part = overlap({steps}, {start}, {block.time_steps()}))
        sliced.emplace_back(block.with_steps(part->in_box.front())).continues = std::exchange(continues, true);
      start += block.time_steps();
    }
  }
  blocks = std::move(sliced);
}

}  // namespace whorl::io::detail
