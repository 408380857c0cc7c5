#include <whorl/workflows/search/halving.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace whorl::workflows {
namespace {

bool waits_for(const Trial& trial, Index rung) {
  return std::ssize(trial.results) == rung && trial.failure.empty() && !trial.is_running;
}

/// Returns the trials that have reached a rung, best first. A trial that failed later gives up its place.
std::vector<Index> standings_at(const std::vector<Trial>& trials, Index rung) {
  std::vector<Index> standings;
  for (Index i = 0; i < std::ssize(trials); ++i) {
    if (std::ssize(trials[i].results) > rung && trials[i].failure.empty()) standings.push_back(i);
  }
  std::ranges::stable_sort(standings, {}, [&](Index i) { return trials[i].results[rung].standing(); });
  return standings;
}

std::optional<Index> next_trial(const Halving& search) {
  const std::vector<Trial>& trials = search.trials;
  for (Index rung = search.rungs - 1; rung-- > 0;) {
    const std::vector<Index> standings = standings_at(trials, rung);
    const Index entrants = std::ranges::count_if(
        trials, [&](const Trial& trial) { return std::ssize(trial.results) + (trial.failure.empty() ? 0 : 1) > rung; });
    for (Index place = 0; place < std::min(entrants / search.reduction, std::ssize(standings)); ++place) {
      if (waits_for(trials[standings[place]], rung + 1)) return standings[place];
    }
  }
  const auto fresh = std::ranges::find_if(trials, [](const Trial& trial) { return waits_for(trial, 0); });
  if (fresh != trials.end()) return fresh - trials.begin();

  // Too few trials, or failures, must not leave the search without a whole run.
  if (std::ranges::any_of(trials, &Trial::is_running)) return std::nullopt;
  const Index best = search.ranking().front();
  return trials[best].failure.empty() && std::ssize(trials[best].results) < search.rungs ? std::optional(best)
                                                                                         : std::nullopt;
}

}  // namespace

double Halving::fraction_at(Index rung) const { return 1 / std::pow(reduction, rungs - 1 - rung); }

double Halving::work_done() const {
  double runs = 0;
  for (const Trial& trial : trials) {
    const Index attempts = std::ssize(trial.results) + (trial.failure.empty() ? 0 : 1);
    if (attempts > 0) runs += fraction_at(attempts - 1);
  }
  return runs;
}

double Halving::work_expected() const {
  double runs = 0;
  Index entrants = std::ssize(trials);
  for (Index rung = 0; rung < rungs; ++rung) {
    runs += static_cast<double>(entrants) * (fraction_at(rung) - (rung > 0 ? fraction_at(rung - 1) : 0));
    entrants = std::max<Index>(entrants / reduction, 1);
  }
  return runs;
}

std::optional<Index> Halving::start_next() {
  const std::optional<Index> next = next_trial(*this);
  if (next) trials[*next].is_running = true;
  return next;
}

std::vector<Index> Halving::ranking() const {
  std::vector<Index> order(trials.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) {
    const Trial& trial = trials[i];
    return std::tuple(!trial.failure.empty(), -std::ssize(trial.results),
                      (trial.results.empty() ? Trial::Result{} : trial.results.back()).standing());
  });
  return order;
}

}  // namespace whorl::workflows
