// Searches for the cheapest plan. Costs are in cycles of a core that does two multiply-adds, two loads and one store a
// cycle. The small constants are rough counts of each loop's overhead, which only have to rank the plans.
#include <whorl/kernels/conv/cpu/bf16_convolution.h>
#include <whorl/kernels/conv/cpu/plan.h>
#include <whorl/kernels/cpu/parallel.h>

#include <deque>
#include <limits>

namespace whorl::kernels::implicit_gemm {
namespace {

constexpr double l2_floats = 96 * 1024;  // three quarters of a small L2 cache
constexpr double max_floats = 1024 * 1024;
constexpr Index max_x_fold = 16;
constexpr Index usual_samples = 4;
constexpr int usual_workers = 2;
constexpr double never = std::numeric_limits<double>::infinity();

/// Returns the factor by which Winograd may multiply the rounding error. The forward limit is lower, because an error
/// there can move a value across an activation's kink, where the gradient jumps.
double tolerable_growth(Direction direction) { return direction == Direction::forward ? 4 : 8; }

double real(Index count) { return static_cast<double>(count); }

/// Returns the cycles of one step of the micro-kernel along K, which is bound by the multiply-adds or by the loads.
double cycles_per_term(const cpu::MicroKernel& micro_kernel) {
  return std::max(0.52 * real(micro_kernel.rows * micro_kernel.vectors),
                  0.62 * real(micro_kernel.rows + micro_kernel.vectors));
}

Index min_tile_width(const Plan& plan) { return plan.unit != nullptr ? bf16::fragment_size : 1; }

/// Returns the cycles that a bfloat16 unit takes for 16 rows of the GEMM.
double cycles_of_16_outputs(const Plan& plan, Direction direction) {
  const GemmProblem& problem = plan.problem;
  const Index column_fragments = divide_up(problem.columns(), bf16::fragment_size);
  if (direction == Direction::weight_gradient) {
    // One product serves two tiles. Transposing a column takes a gather instruction.
    const Index fragments = column_fragments * problem.taps[0] * problem.taps[1] *
                            divide_up(problem.taps[2] * problem.input.c, bf16::fragment_size);
    return (real(fragments) * plan.unit->cost.of(bf16::fragment_size) + 14 * real(problem.columns())) / 2;
  }
  constexpr double start_and_store = 50;
  double cycles = 0;
  for (Index fragment = 0; fragment < column_fragments; ++fragment) {
    const auto [along_z, along_y, along_x] = plan.taps_of(fragment / plan.micro_kernel.vectors);
    const RowSegments segments(along_x.count * problem.input.c);
    cycles +=
        start_and_store + real(along_z.count * along_y.count * segments.count) * plan.unit->cost.of(segments.depth);
  }
  return cycles;
}

/// Estimates the cost of each tile size, for a plan whose other choices are fixed.
class CostModel {
 public:
  CostModel(const Plan& plan, Direction direction, int workers)
      : workers_(workers),
        for_weights_(direction == Direction::weight_gradient),
        lanes_(plan.micro_kernel.lanes()),
        step_(cycles_per_term(plan.micro_kernel)) {
    const Index window = volume(plan.blocks(3).taps) * plan.problem.input.c;
    weights_ = real(plan.gemm_count() * plan.panels() * plan.micro_kernel.columns * window);
    if (plan.unit != nullptr) {
      cycles_of_16_outputs_ = cycles_of_16_outputs(plan, direction);
      return;
    }
    if (for_weights_) {
      window_values_ = real(plan.panels() * plan.micro_kernel.padded(window));
      return;
    }
    for (Index panel = 0; panel < plan.panels(); ++panel) {
      const std::array<Range, 3> taps = plan.taps_of(panel);
      const Index rows = taps[0].count * taps[1].count;
      window_rows_ += real(rows);
      window_values_ += real(rows * taps[2].count * plan.problem.input.c);
    }
  }

  /// Returns the cost of the multiply-adds alone, which no tile size can beat.
  double lower_bound(const Plan& plan) const {
    const double rows = real(plan.problem.input.n * volume(plan.gemm_rows_per_sample()));
    return rows * real(plan.gemm_count()) * window_values_ * step_ / real(plan.micro_kernel.rows) / workers_;
  }

  double cycles(const Plan& plan) const {
    const Blocks whole = plan.blocks(0);
    double floats = real(whole.input.size() + whole.output.size());
    double moving = copying(whole.input) + copying(whole.output);
    if (plan.unit != nullptr) {  // the patch is rounded into a second copy
      moving += 4 * real(whole.input.size()) / real(lanes_);
      floats *= for_weights_ ? 2.5 : 1.5;
    }
    double repeats = 1;
    for (int axis = 0; axis < 3; ++axis) {
      if (plan.schemes[axis] == nullptr) continue;
      const Blocks slab = plan.blocks(axis + 1);
      repeats *= real(plan.points(axis));
      floats += real(plan.points(axis) * (slab.input.size() + slab.output.size()));
      moving +=
          repeats * (transforming(axis, slab.input, plan.problem.stride[axis]) + transforming(axis, slab.output, 1));
    }
    if (floats > max_floats && volume(plan.gemm_rows) > min_tile_width(plan)) return never;

    // Data that does not fit the L2 cache comes from L3, at about four floats a cycle. Each tile also brings all the
    // weights into the L1 cache.
    const double missed = std::max(0.0, 1 - l2_floats / (floats + weights_));
    const double waiting = missed * (floats + weights_ * (for_weights_ ? 2 : 1)) / 4 + weights_ / 16;
    const double tile = 500 + moving + waiting + real(plan.gemm_count()) * multiplying(plan);
    const double packing =
        weights_ * (for_weights_ ? 0.5 : 0.25) + real(plan.problem.weights.size() * plan.problem.x_fold) * 2;
    // Workers finish about a quarter of a tile apart.
    const double straggling = workers_ > 1 ? 0.25 : 0;
    return (real(divide_up(plan.tile_count(), workers_)) + straggling) * tile + packing;
  }

 private:
  double copying(const Shape& block) const {
    return real(block.d * block.h) * (120 + 2 * real(divide_up(block.w * block.c, lanes_)));
  }

  double transforming(int axis, const Shape& slab, Index stride) const {
    const Lines lines = Lines::along(axis, slab, stride, 0, 0);
    return 5 + real(lines.outer * lines.length) * (0.5 + 2 * real(divide_up(lines.inner, lanes_)));
  }

  /// Returns the cycles of one GEMM, including each register block's set-up and store, and each segment's loop exit.
  double multiplying(const Plan& plan) const {
    const double panels = real(plan.panels());
    const double cells = real(volume(plan.gemm_rows));
    if (plan.unit != nullptr) return 300 * panels + cells / bf16::fragment_size * cycles_of_16_outputs_;
    if (for_weights_) {
      return 30 * panels +
             window_values_ / real(plan.micro_kernel.rows) * (30 + cells * step_ + 3 * cells / real(plan.gemm_rows[2]));
    }
    return 30 * panels + real(plan.micro_kernel.padded(volume(plan.gemm_rows))) / real(plan.micro_kernel.rows) *
                             (20 * panels + window_values_ * step_ + 3 * window_rows_);
  }

  int workers_;
  bool for_weights_;
  Index lanes_;
  double step_;
  double weights_ = 0;      // the number of weights after the Winograd transforms
  double window_rows_ = 0;  // summed over all panels
  double window_values_ = 0;
  double cycles_of_16_outputs_ = 0;
};

/// Returns sizes, in roughly geometric progression, that cut `total` into equal pieces with little left over.
std::vector<Index> piece_sizes(Index total) {
  std::vector<Index> sizes;
  for (Index most = 1; most < 2 * total && most <= 1024; most += divide_up(most, 4)) {
    const Index size = divide_up(total, divide_up(total, most));
    if (sizes.empty() || size > sizes.back()) sizes.push_back(size);
  }
  return sizes;
}

void try_tiles(Plan plan, Direction direction, int workers, std::optional<PlanWithCost>& best) {
  const CostModel model(plan, direction, workers);
  if (best && model.lower_bound(plan) >= best->cycles) return;
  const auto sizes = each_axis([&](int axis) {
    return piece_sizes(divide_up(plan.gemm_rows_per_sample()[axis], axis == 2 ? min_tile_width(plan) : 1));
  });
  for (const Index depth : sizes[0]) {
    for (const Index height : sizes[1]) {
      for (const Index width : sizes[2]) {
        plan.gemm_rows = {depth, height, width * min_tile_width(plan)};
        const double cycles = model.cycles(plan);
        if (cycles == never) break;
        if (!best || cycles < best->cycles) best = {.plan = plan, .cycles = cycles};
      }
    }
  }
}

/// Returns each combination of schemes that fits the filter and keeps the rounding error tolerable.
std::vector<std::array<const Scheme*, 3>> scheme_choices(const GemmProblem& problem, Direction direction) {
  const auto fitting = each_axis([&](int axis) {
    std::vector<const Scheme*> all{nullptr};
    for (const Scheme& scheme : schemes()) {
      if (problem.taps[axis] == scheme.taps * problem.stride[axis]) all.push_back(&scheme);
    }
    return all;
  });
  const auto growth = [](const Scheme* scheme) { return scheme != nullptr ? scheme->error_growth : 1; };
  std::vector<std::array<const Scheme*, 3>> all;
  for (const Scheme* z : fitting[0]) {
    for (const Scheme* y : fitting[1]) {
      for (const Scheme* x : fitting[2]) {
        const bool transforms = z != nullptr || y != nullptr || x != nullptr;
        if (transforms && growth(z) * growth(y) * growth(x) <= tolerable_growth(direction)) all.push_back({z, y, x});
      }
    }
  }
  return all;
}

std::optional<PlanWithCost> search_methods(const GemmProblem& unfolded, Direction direction, Method method) {
  std::optional<PlanWithCost> best;
  for (Index x_fold = 1; x_fold <= std::min(max_x_fold, unfolded.outputs[2]); ++x_fold) {
    if (x_fold > 1 && x_fold * unfolded.columns() > cpu::micro_kernels().back().columns) break;
    const GemmProblem problem = unfolded.folded(x_fold);
    if (method == Method::bf16) {
      try_tiles(bf16_plan(problem, *bf16::unit()), direction, usual_workers, best);
      continue;
    }
    const auto choices =
        method == Method::winograd ? scheme_choices(problem, direction) : std::vector<std::array<const Scheme*, 3>>(1);
    for (const cpu::MicroKernel& micro_kernel : cpu::micro_kernels()) {
      for (const auto& schemes : choices)
        try_tiles({.problem = problem, .micro_kernel = micro_kernel, .schemes = schemes}, direction, usual_workers,
                  best);
    }
  }
  return best;
}

/// The choices that affect rounding are made for a fixed batch size and thread count, so that a sample's result does
/// not depend on the actual batch or threads. Only the tile size is then fitted to the actual ones.
std::optional<PlanWithCost> search(const GemmProblem& problem, Direction direction, Method method) {
  GemmProblem usual = problem;
  usual.input.n = usual.result.n = usual_samples;
  const std::optional<PlanWithCost> chosen = search_methods(usual, direction, method);
  if (!chosen) return std::nullopt;
  Plan plan = chosen->plan;
  plan.problem = problem.folded(plan.problem.x_fold);
  std::optional<PlanWithCost> fitted;
  try_tiles(plan, direction, cpu::max_workers(), fitted);
  return PlanWithCost{.plan = fitted ? fitted->plan : plan, .cycles = chosen->cycles};
}

}  // namespace

Plan bf16_plan(const GemmProblem& problem, const bf16::Unit& unit) {
  const Index fragments = problem.columns() > bf16::fragment_size ? 2 : 1;
  return {
      .problem = problem,
      .micro_kernel = {.rows = bf16::fragment_size, .vectors = fragments, .columns = fragments * bf16::fragment_size},
      .gemm_rows = {1, 1, bf16::fragment_size},
      .unit = &unit};
}

std::optional<PlanWithCost> best_plan(const GemmProblem& problem, Direction direction, Method method) {
  const bf16::Unit* const unit = method == Method::bf16 ? bf16::unit() : nullptr;
  if (method == Method::bf16 && unit == nullptr) return std::nullopt;
  // The micro-kernels' address identifies the instruction set.
  using Key = std::tuple<GemmProblem, Direction, Method, int, const cpu::MicroKernel*, const bf16::Unit*>;
  thread_local std::deque<std::pair<Key, std::optional<PlanWithCost>>> known;
  const Key key{problem, direction, method, cpu::max_workers(), cpu::micro_kernels().data(), unit};
  for (const auto& [known_key, plan] : known) {
    if (known_key == key) return plan;
  }
  if (known.size() == 512) known.pop_front();
  return known.emplace_back(key, search(problem, direction, method)).second;
}

}  // namespace whorl::kernels::implicit_gemm
