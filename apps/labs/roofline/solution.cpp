// What kernels cost, where a step's time goes, and what is worth making faster.
#include "lab.h"

#include <algorithm>
#include <tuple>

namespace whorl::labs::roofline {

Cost forward_cost(const Convolution& convolution) {
  const auto& [x, w, y, dtype] = convolution;
  return {.bytes = static_cast<double>((x.size() + w.size() + y.size()) * size_of(dtype)),
          .flops = static_cast<double>(2 * w.size() * y.cells())};
}

Cost weight_gradient_cost(const Convolution& convolution) {
  const auto& [x, w, y, dtype] = convolution;
  return {.bytes = static_cast<double>((x.size() + y.size()) * size_of(dtype) + 2 * w.size() * sizeof(float)),
          .flops = forward_cost(convolution).flops};
}

double floor_seconds(const Cost& cost, const Roof& roof) {
  return std::max(cost.bytes / roof.bytes_per_second, cost.flops / roof.flops_per_second);
}

std::map<std::string, double> self_seconds(const std::vector<Interval>& profile) {
  // In this order an interval comes after all that hold it, so a stack finds the innermost of them.
  std::vector<Interval> sorted = profile;
  std::ranges::sort(sorted, {}, [](const Interval& it) { return std::tuple(it.track, it.start, -it.end); });
  std::map<std::string, double> seconds;
  std::vector<const Interval*> open;
  for (const Interval& it : sorted) {
    while (!open.empty() && (open.back()->track != it.track || open.back()->end <= it.start)) open.pop_back();
    seconds[it.name] += it.end - it.start;
    if (!open.empty()) seconds[open.back()->name] -= it.end - it.start;
    open.push_back(&it);
  }
  return seconds;
}

std::vector<Prospect> prospects(const std::vector<Timing>& step, const Roof& roof) {
  double total = 0;
  std::map<std::string, double> savings;
  for (const Timing& call : step) {
    total += call.seconds;
    savings[call.name] += std::max(0.0, call.seconds - floor_seconds(call.cost, roof));
  }
  std::vector<Prospect> all;
  all.reserve(savings.size());
  for (const auto& [name, saved] : savings) all.push_back({.name = name, .speedup = total / (total - saved)});
  std::ranges::sort(all, std::greater(), &Prospect::speedup);
  return all;
}

}  // namespace whorl::labs::roofline
