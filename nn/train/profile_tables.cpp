#include <fmt/core.h>
#include <whorl/nn/train/profile_tables.h>

#include <algorithm>
#include <set>

namespace whorl::nn {

void ProfileTables::add_rank(const std::vector<Profile::Entry>& entries) {
  std::set<Index> steps;
  for (const Profile::Entry& entry : entries) {
    if (entry.work == Work::step) steps.insert(entry.step);
  }
  if (steps.size() > 1) steps.erase(steps.begin());
  if (!steps.empty()) std::tie(first_step_, last_step_) = std::pair{*steps.begin(), *steps.rbegin()};

  const double share = 1 / static_cast<double>(std::max<std::size_t>(steps.size(), 1));
  std::map<Work, double> means;
  for (const Profile::Entry& entry : entries) {
    if (entry.work == Work::records) records_ += entry.seconds;
    if (!steps.contains(entry.step)) continue;
    means[entry.work] += entry.seconds * share;
    if (entry.work == Work::kernel) add_kernel(entry, share);
  }
  for (const auto& [work, mean] : means) {
    Activity& activity = activities_[work];
    activity.sum += mean;
    if (mean > activity.most) std::tie(activity.most, activity.slowest_rank) = std::pair{mean, ranks_};
  }
  ++ranks_;
}

void ProfileTables::add_kernel(const Profile::Entry& entry, double share) {
  const std::string name = entry.layer.empty() ? "(none)" : entry.layer;
  auto layer = std::ranges::find(layers_, name, &Layer::name);
  if (layer == layers_.end()) layer = layers_.insert(layer, {.name = name});
  (entry.backward ? layer->backward : layer->forward) += entry.seconds * share;
  Op& op = ops_[{entry.name, entry.detail}];
  op.calls += share;
  op.seconds += entry.seconds * share;
}

std::string ProfileTables::text() const {
  const auto activity_of = [&](Work work) { return activities_.contains(work) ? activities_.at(work) : Activity(); };
  const auto ms = [&](double sum) { return 1e3 * sum / ranks_; };
  const auto with_share = [&](double sum) {
    return fmt::format("{:>11.3f}{:>7.1f}%", ms(sum), 100 * sum / activity_of(Work::step).sum);
  };

  std::string text = fmt::format("Milliseconds a step: the mean of steps {} to {}{}.\n\n{:<46}{:>11}{:>8}{}\n",
                                 first_step_, last_step_, ranks_ > 1 ? fmt::format(" on {} ranks", ranks_) : "",
                                 "Activity", "ms", "share", ranks_ > 1 ? "   longest on one rank" : "");
  for (const auto& [work, label] : {std::pair{Work::step, "The step"},
                                    {Work::kernel, "  kernels"},
                                    {Work::data_wait, "  waiting for data"},
                                    {Work::rank_wait, "  waiting for sums and other ranks"},
                                    {Work::reading, "Beside it: reading ahead"},
                                    {Work::sum, "Beside it: sums in flight"}}) {
    const Activity activity = activity_of(work);
    text += fmt::format("{:<46}{}", label, with_share(activity.sum));
    text += ranks_ > 1 && activity.sum > 0
                ? fmt::format("{:>12.3f} on {}\n", 1e3 * activity.most, activity.slowest_rank)
                : "\n";
  }

  text += fmt::format("Between the steps, logging, validation and checkpoints took {:.3f} ms in all.\n", ms(records_));

  text += fmt::format("\n{:<24}{:>11}{:>11}{:>11}{:>8}\n", "Layer", "forward", "backward", "ms", "share");
  for (const Layer& layer : layers_) {
    text += fmt::format("{:<24}{:>11.3f}{:>11.3f}{}\n", layer.name, ms(layer.forward), ms(layer.backward),
                        with_share(layer.forward + layer.backward));
  }

  std::vector<std::pair<std::pair<std::string, std::string>, Op>> ops(ops_.begin(), ops_.end());
  std::ranges::sort(ops, std::greater(), [](const auto& named) { return named.second.seconds; });
  text += fmt::format("\n{:<29}{:<12}{:>5}{:>11}{:>8}\n", "Op", "variant", "calls", "ms", "share");
  for (const auto& [names, op] : ops) {
    text +=
        fmt::format("{:<29}{:<12}{:>5.3g}{}\n", names.first, names.second, op.calls / ranks_, with_share(op.seconds));
  }
  return text;
}

}  // namespace whorl::nn
