#include <whorl/core/check.h>
#include <whorl/core/profile.h>
#include <whorl/io/loading/loader.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/workflows/bench/scale_point.h>
#include <whorl/workflows/bench/sum_timing.h>
#include <whorl/workflows/support/json.h>

#include <nlohmann/json.hpp>
#include <set>

namespace whorl::workflows {

// NOLINTBEGIN(misc-use-internal-linkage): found by their argument's namespace
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StepTiming, seconds, communication, input)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ScalePoint, study, ranks, hosts, weak, strong, gradient_bytes, small_sums, sum_bytes,
                                   sum_seconds)
// NOLINTEND(misc-use-internal-linkage)

namespace {

constexpr int format_version = 1;

io::Loader loader_for(const ScaleCase& study, const io::Dataset& data, const Shape& batch, const dist::Group& group) {
  require(std::ssize(data.channels()) == batch.c, "{} has {} channels, but {} has {}.", "shape"_option, batch.c,
          "data"_option, data.channels().size());
  require(data.size() >= batch.n, "A batch on {} ranks has {} samples, but {} has only {}.", group.size(), batch.n,
          "data"_option, data.size());
  const nn::Sharing sharing(group, study.options.split_domain);
  return {data.subset({.count = data.size() / batch.n * batch.n}),
          study.device,
          {.batch = batch.n,
           .crop = batch.space(),
           .shard = sharing.shard,
           .part = sharing.part,
           .sum_over_ranks = [group](Index mine) { return static_cast<Index>(group.sum(static_cast<double>(mine))); },
           .input_type = field_type(study.precision, study.device),
           .resident_bytes = 0}};
}

/// Fills in the shares from a few extra steps under a profile, since profiling would slow the timed steps down.
void measure_shares(StepTiming& timing, const std::function<void()>& step, Device device, const dist::Group& group) {
  const Profile profile(device);
  for (int i = 0; i < 5; ++i) {
    const Span span(Work::step, "step", &device.stream());
    step();
  }
  std::map<Work, double> seconds;
  for (const Profile::Entry& entry : profile.entries()) seconds[entry.work] += entry.seconds;
  const double total = group.sum(seconds[Work::step]);
  timing.input = std::min(group.sum(seconds[Work::data_wait]) / total, 1.0);
  timing.communication = std::min(group.sum(seconds[Work::rank_wait]) / total, 1 - timing.input);
}

StepTiming time_step(const ScaleCase& study, Index samples, const dist::Group& group, ScalePoint& point) {
  Workload workload = study.workload;
  workload.shape[0] = samples;
  SyntheticStep step(workload, study.device, study.precision, group, study.options);
  step.fill_with_noise();
  std::optional<io::Loader> loader;
  if (study.data) group.agree([&] { loader.emplace(loader_for(study, *study.data, workload.batch_shape(), group)); });

  // Each step includes the two exchanges that `fit` adds: one on errors in reading, and one on pausing.
  Index taken = 0;
  const auto take_step = [&] {
    std::optional<io::Batch> batch;
    group.agree([&] {
      const Span span(Work::data_wait, "wait for a batch");
      if (loader) batch = loader->batch(taken / loader->batches_per_epoch(), taken % loader->batches_per_epoch());
    });
    ++taken;
    batch ? step(*batch) : step();
    group.max(0);
  };
  const auto norms = std::ranges::count_if(step.model().variables(),
                                           [](const auto& named) { return named.first.ends_with("running_mean"); });
  point.small_sums = 2 + 2 * static_cast<int>(norms);
  point.gradient_bytes = static_cast<double>(step.gradient_bytes());

  StepTiming timing{.seconds = Timer{.device = study.device, .group = group, .timings = 3}.seconds_of(take_step)};
  measure_shares(timing, take_step, study.device, group);
  return timing;
}

bool is_plausible(const ScalePoint& point) {
  return point.ranks > 0 && point.weak.seconds > 0 && point.strong.seconds >= 0 &&
         point.sum_bytes.size() == point.sum_seconds.size() &&
         std::ranges::all_of(point.sum_seconds, [](double seconds) { return seconds > 0; });
}

}  // namespace

ScalePoint ScaleCase::measure(const dist::Group& group) const {
  const std::vector<int> hosts = group.all_gather(std::vector{group.host()});
  ScalePoint point{.ranks = group.size(), .hosts = static_cast<int>(std::set(hosts.begin(), hosts.end()).size())};
  const Index samples = workload.batch_shape().n;
  const int shards = nn::Sharing(group, options.split_domain).shard.count;
  point.weak = time_step(*this, samples * shards, group, point);
  if (shards <= samples) point.strong = shards == 1 ? point.weak : time_step(*this, samples, group, point);
  if (group.size() == 1) return point;

  const auto ring = dist::Communicator::create(group, device, {dist::Algorithm::ring});
  for (const Index bytes : {1 << 10, 1 << 14, 1 << 18, 1 << 22}) {
    point.sum_bytes.push_back(static_cast<double>(bytes));
    point.sum_seconds.push_back(
        seconds_to_sum(*ring, bytes, {.device = device, .group = group, .timings = 3, .run_seconds = 0.01}));
  }
  return point;
}

ScalePoint median_of(std::vector<ScalePoint> rounds) {
  const auto middle = [&](const auto& key) -> const ScalePoint& {
    std::ranges::sort(rounds, {}, key);
    return rounds[rounds.size() / 2];
  };
  ScalePoint point = middle([](const ScalePoint& round) { return round.weak.seconds; });
  point.strong = middle([](const ScalePoint& round) { return round.strong.seconds; }).strong;
  for (std::size_t i = 0; i < point.sum_seconds.size(); ++i) {
    point.sum_seconds[i] = middle([i](const ScalePoint& round) { return round.sum_seconds[i]; }).sum_seconds[i];
  }
  return point;
}

void ScalePoint::save(const std::filesystem::path& file) const {
  nlohmann::json json = *this;
  json["format_version"] = format_version;
  io::write_atomically(file, to_text(json));
}

ScalePoint ScalePoint::load(const std::filesystem::path& file) {
  try {
    const auto json = nlohmann::json::parse(io::read_text(file));
    require(json.at("format_version") == format_version, "{} is from a newer Whorl. Update this one.", file.string());
    auto point = json.get<ScalePoint>();
    if (is_plausible(point)) return point;
  } catch (const nlohmann::json::exception&) {  // NOLINT(bugprone-empty-catch): the same error follows
  }
  fail<InputError>("{} is damaged, or was not written by whorl scale. Remove it, and measure again.", file.string());
}

}  // namespace whorl::workflows
