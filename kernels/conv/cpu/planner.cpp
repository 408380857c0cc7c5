// Prices plans in cycles of a core with two multiply-add units, two loads and one store a cycle, and searches them.
// The small constants are rough counts of the instructions round each loop. They need only rank plans, not time them.
#include <whorl/kernels/conv/cpu/bf16_convolution.h>
#include <whorl/kernels/conv/cpu/plan.h>
#include <whorl/kernels/cpu/parallel.h>

#include <deque>
#include <limits>

namespace whorl::kernels::implicit_gemm {
namespace {

constexpr double l2_floats = 96 * 1024;  // three quarters of a small L2 cache
constexpr double most_floats = 1024 * 1024;
constexpr Index most_abreast = 16;
constexpr Index usual_samples = 4;
constexpr int usual_workers = 2;
constexpr double never = std::numeric_limits<double>::infinity();

/// Forward rounding moves values across the activations' kinks, where gradients jump. Backward rounding only adds up.
double tolerable_growth(Job job) { return job == Job::forward ? 4 : 8; }

double real(Index count) { return static_cast<double>(count); }

/// Bound by either the multiply-adds or the loads.
double cycles_per_term(const cpu::Panel& panel) {
  return std::max(0.52 * real(panel.rows * panel.vectors), 0.62 * real(panel.rows + panel.vectors));
}

Index narrowest(const Plan& plan) { return plan.unit != nullptr ? bf16::tile : 1; }

/// On a bf16 unit.
double cycles_of_16_outputs(const Plan& plan, Job job) {
  const Gather& gather = plan.gather;
  const Index column_tiles = divide_up(gather.columns(), bf16::tile);
  if (job == Job::weight_gradient) {
    // A product serves two bricks. Transposing a column takes a gather.
    const Index tiles =
        column_tiles * gather.taps[0] * gather.taps[1] * divide_up(gather.taps[2] * gather.input.c, bf16::tile);
    return (real(tiles) * plan.unit->cost.of(bf16::tile) + 14 * real(gather.columns())) / 2;
  }
  constexpr double start_and_store = 50;
  double cycles = 0;
  for (Index tile = 0; tile < column_tiles; ++tile) {
    const auto [deep, high, wide] = plan.taps_of(tile / plan.panel.vectors);
    const WindowRuns runs(wide.count * gather.input.c);
    cycles += start_and_store + real(deep.count * high.count * runs.count) * plan.unit->cost.of(runs.depth);
  }
  return cycles;
}

/// Prices the bricks of a plan in which all else is settled.
class Pricer {
 public:
  Pricer(const Plan& plan, Job job, int workers)
      : workers_(workers),
        for_weights_(job == Job::weight_gradient),
        lanes_(plan.panel.lanes()),
        step_(cycles_per_term(plan.panel)) {
    const Index window = volume(plan.blocks(3).taps) * plan.gather.input.c;
    weights_ = real(plan.leaves() * plan.strips() * plan.panel.columns * window);
    if (plan.unit != nullptr) {
      tile_cycles_ = cycles_of_16_outputs(plan, job);
      return;
    }
    if (for_weights_) {
      window_values_ = real(plan.strips() * plan.panel.padded(window));
      return;
    }
    for (Index strip = 0; strip < plan.strips(); ++strip) {
      const std::array<Range, 3> taps = plan.taps_of(strip);
      const Index rows = taps[0].count * taps[1].count;
      window_rows_ += real(rows);
      window_values_ += real(rows * taps[2].count * plan.gather.input.c);
    }
  }

  /// No brick can beat the bare products.
  double least(const Plan& plan) const {
    const double tiles = real(plan.gather.input.n * volume(plan.all_tiles()));
    return tiles * real(plan.leaves()) * window_values_ * step_ / real(plan.panel.rows) / workers_;
  }

  double cycles(const Plan& plan) const {
    const Blocks whole = plan.blocks(0);
    double floats = real(whole.input.size() + whole.output.size());
    double moving = copying(whole.input) + copying(whole.output);
    if (plan.unit != nullptr) {  // rounding the patch, and holding a second copy of it
      moving += 4 * real(whole.input.size()) / real(lanes_);
      floats *= for_weights_ ? 2.5 : 1.5;
    }
    double repeats = 1;
    for (int axis = 0; axis < 3; ++axis) {
      if (plan.schemes[axis] == nullptr) continue;
      const Blocks split = plan.blocks(axis + 1);
      repeats *= real(plan.points(axis));
      floats += real(plan.points(axis) * (split.input.size() + split.output.size()));
      moving +=
          repeats * (transforming(axis, split.input, plan.gather.stride[axis]) + transforming(axis, split.output, 1));
    }
    if (floats > most_floats && volume(plan.tiles) > narrowest(plan)) return never;

    // What does not fit the L2 cache comes from the next, at about four floats a cycle. Each brick also
    // brings all the weights into the L1 cache.
    const double missed = std::max(0.0, 1 - l2_floats / (floats + weights_));
    const double waiting = missed * (floats + weights_ * (for_weights_ ? 2 : 1)) / 4 + weights_ / 16;
    const double brick = 500 + moving + waiting + real(plan.leaves()) * multiplying(plan);
    const double packing =
        weights_ * (for_weights_ ? 0.5 : 0.25) + real(plan.gather.weights.size() * plan.gather.abreast) * 2;
    // Workers end about a quarter of a brick apart.
    const double straggling = workers_ > 1 ? 0.25 : 0;
    return (real(divide_up(plan.bricks(), workers_)) + straggling) * brick + packing;
  }

 private:
  double copying(const Shape& block) const {
    return real(block.d * block.h) * (120 + 2 * real(divide_up(block.w * block.c, lanes_)));
  }

  double transforming(int axis, const Shape& slab, Index stride) const {
    const Lines lines = Lines::along(axis, slab, stride, 0, 0);
    return 5 + real(lines.outer * lines.length) * (0.5 + 2 * real(divide_up(lines.inner, lanes_)));
  }

  /// Of one leaf. Each block of sums has its start and its store, and each run a loop's end.
  double multiplying(const Plan& plan) const {
    const double strips = real(plan.strips());
    const double cells = real(volume(plan.tiles));
    if (plan.unit != nullptr) return 300 * strips + cells / bf16::tile * tile_cycles_;
    if (for_weights_) {
      return 30 * strips +
             window_values_ / real(plan.panel.rows) * (30 + cells * step_ + 3 * cells / real(plan.tiles[2]));
    }
    return 30 * strips + real(plan.panel.padded(volume(plan.tiles))) / real(plan.panel.rows) *
                             (20 * strips + window_values_ * step_ + 3 * window_rows_);
  }

  int workers_;
  bool for_weights_;
  Index lanes_;
  double step_;
  double weights_ = 0;      // once split
  double window_rows_ = 0;  // over all strips
  double window_values_ = 0;
  double tile_cycles_ = 0;
};

/// Sizes that cut `total` into equal pieces with little left over, each a good deal larger than the one before.
std::vector<Index> piece_sizes(Index total) {
  std::vector<Index> sizes;
  for (Index most = 1; most < 2 * total && most <= 1024; most += divide_up(most, 4)) {
    const Index size = divide_up(total, divide_up(total, most));
    if (sizes.empty() || size > sizes.back()) sizes.push_back(size);
  }
  return sizes;
}

void try_bricks(Plan plan, Job job, int workers, std::optional<PricedPlan>& best) {
  const Pricer pricer(plan, job, workers);
  if (best && pricer.least(plan) >= best->cycles) return;
  const auto sizes = each_axis(
      [&](int axis) { return piece_sizes(divide_up(plan.all_tiles()[axis], axis == 2 ? narrowest(plan) : 1)); });
  for (const Index depth : sizes[0]) {
    for (const Index height : sizes[1]) {
      for (const Index width : sizes[2]) {
        plan.tiles = {depth, height, width * narrowest(plan)};
        const double cycles = pricer.cycles(plan);
        if (cycles == never) break;
        if (!best || cycles < best->cycles) best = {.plan = plan, .cycles = cycles};
      }
    }
  }
}

/// Each choice of schemes that fits and keeps the rounding tolerable.
std::vector<std::array<const Scheme*, 3>> splittings(const Gather& gather, Job job) {
  const auto fitting = each_axis([&](int axis) {
    std::vector<const Scheme*> all{nullptr};
    for (const Scheme& scheme : schemes()) {
      if (gather.taps[axis] == scheme.taps * gather.stride[axis]) all.push_back(&scheme);
    }
    return all;
  });
  const auto growth = [](const Scheme* scheme) { return scheme != nullptr ? scheme->error_growth : 1; };
  std::vector<std::array<const Scheme*, 3>> all;
  for (const Scheme* z : fitting[0]) {
    for (const Scheme* y : fitting[1]) {
      for (const Scheme* x : fitting[2]) {
        const bool splits = z != nullptr || y != nullptr || x != nullptr;
        if (splits && growth(z) * growth(y) * growth(x) <= tolerable_growth(job)) all.push_back({z, y, x});
      }
    }
  }
  return all;
}

std::optional<PricedPlan> search_methods(const Gather& narrow, Job job, Method method) {
  std::optional<PricedPlan> best;
  for (Index abreast = 1; abreast <= std::min(most_abreast, narrow.outputs[2]); ++abreast) {
    if (abreast > 1 && abreast * narrow.columns() > cpu::panels().back().columns) break;
    const Gather gather = narrow.widened(abreast);
    if (method == Method::bf16) {
      try_bricks(bf16_plan(gather, *bf16::unit()), job, usual_workers, best);
      continue;
    }
    const auto choices =
        method == Method::winograd ? splittings(gather, job) : std::vector<std::array<const Scheme*, 3>>(1);
    for (const cpu::Panel& panel : cpu::panels()) {
      for (const auto& schemes : choices)
        try_bricks({.gather = gather, .panel = panel, .schemes = schemes}, job, usual_workers, best);
    }
  }
  return best;
}

/// Whatever affects the rounding is chosen and priced for a usual batch and thread count, so that a sample's result
/// does not depend on the real ones. Only the bricks are then fitted to those.
std::optional<PricedPlan> search(const Gather& gather, Job job, Method method) {
  Gather usual = gather;
  usual.input.n = usual.result.n = usual_samples;
  const std::optional<PricedPlan> chosen = search_methods(usual, job, method);
  if (!chosen) return std::nullopt;
  Plan plan = chosen->plan;
  plan.gather = gather.widened(plan.gather.abreast);
  std::optional<PricedPlan> fitted;
  try_bricks(plan, job, cpu::max_workers(), fitted);
  return PricedPlan{.plan = fitted ? fitted->plan : plan, .cycles = chosen->cycles};
}

}  // namespace

Plan bf16_plan(const Gather& gather, const bf16::Unit& unit) {
  const Index tiles = gather.columns() > bf16::tile ? 2 : 1;
  return {.gather = gather,
          .panel = {.rows = bf16::tile, .vectors = tiles, .columns = tiles * bf16::tile},
          .tiles = {1, 1, bf16::tile},
          .unit = &unit};
}

std::optional<PricedPlan> best_plan(const Gather& gather, Job job, Method method) {
  const bf16::Unit* const unit = method == Method::bf16 ? bf16::unit() : nullptr;
  if (method == Method::bf16 && unit == nullptr) return std::nullopt;
  // The panels stand for the instruction set.
  using Key = std::tuple<Gather, Job, Method, int, const cpu::Panel*, const bf16::Unit*>;
  thread_local std::deque<std::pair<Key, std::optional<PricedPlan>>> known;
  const Key key{gather, job, method, cpu::max_workers(), cpu::panels().data(), unit};
  for (const auto& [known_key, plan] : known) {
    if (known_key == key) return plan;
  }
  if (known.size() == 512) known.pop_front();
  return known.emplace_back(key, search(gather, job, method)).second;
}

}  // namespace whorl::kernels::implicit_gemm
