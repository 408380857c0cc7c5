#include <fmt/ranges.h>
#include <unistd.h>
#include <whorl/dist/ranks/heartbeat.h>
#include <whorl/dist/ranks/watchdog.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <utility>

namespace whorl::dist::detail {
namespace {

// A report is an empty message, whose tag holds these bits.
constexpr unsigned waits_bit = 1;
constexpr unsigned overdue_bit = 2;

constexpr double tick_seconds = 0.1;

/// Between a rank's reports.
double beat_for(double deadline) { return std::clamp(deadline / 20, tick_seconds, 2.0); }

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

/// "Rank 3 (on node7) has", or nothing if no rank is meant.
template <class Predicate>
std::optional<std::string> name_those(const std::vector<Witness>& ranks, const Predicate& is_meant) {
  constexpr Index most_named = 8;
  std::vector<std::string> names;
  Index count = 0;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (is_meant(ranks[rank]) && count++ < most_named)
      names.push_back(fmt::format("{} (on {})", rank, ranks[rank].host));
  }
  if (count == 0) return std::nullopt;
  if (count == 1) return fmt::format("Rank {} has", names[0]);
  return fmt::format("Ranks {}{} have", fmt::join(names, ", "),
                     count > most_named ? fmt::format(" and {} more", count - most_named) : "");
}

}  // namespace

Heartbeat& heartbeat() {
  static Heartbeat heartbeat;
  return heartbeat;
}

std::optional<std::string> verdict(const std::vector<Witness>& ranks, double deadline) {
  if (std::ranges::none_of(ranks, [&](const Witness& rank) { return rank.overdue || rank.silent_seconds >= deadline; }))
    return std::nullopt;
  if (const auto gone = name_those(ranks, [&](const Witness& rank) { return rank.silent_seconds >= deadline / 2; })) {
    return fmt::format("{} not answered within the deadline of {:g} s: dead, stopped or cut off.", *gone, deadline);
  }
  if (const auto busy = name_those(ranks, [](const Witness& rank) { return !rank.waits; })) {
    return fmt::format(
        "{} stalled for {:g} s, in computing or in a file. If a step or a checkpoint may take so long, raise "
        "--deadline.",
        *busy, deadline);
  }
  return fmt::format("All ranks have waited for each other for {:g} s. Is the network down?", deadline);
}

Watchdog::Watchdog(const Group& group, double deadline)
    : shard_(group.shard()), comm_(MpiComm::duplicate(group.handles().data.get())), deadline_(deadline) {
  for (const std::string& host : group.all_gather(host_name())) ranks_.push_back({.host = host});
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void Watchdog::set_last_words(std::function<void(const std::string&)> last_words) {
  const std::scoped_lock lock(mutex_);
  last_words_ = std::move(last_words);
}

void Watchdog::watch(const std::stop_token& stop) {
  std::mutex unshared;
  std::unique_lock lock(unshared);
  std::condition_variable_any alarm;
  Index meetings = 0;
  double alone = 0;       // seconds since the last meeting
  double unreported = 0;  // and since the last beat
  while (
      !alarm.wait_for(lock, stop, std::chrono::duration<double>(tick_seconds), [&] { return stop.stop_requested(); })) {
    const double deadline = deadline_;
    const Index now = heartbeat().meetings;
    const bool met = std::exchange(meetings, now) != now;
    alone = met || heartbeat().in_step == 0 || deadline == 0 ? 0 : alone + tick_seconds;
    unreported += tick_seconds;
    if (unreported < beat_for(deadline)) continue;

    // The root speaks first, then the other judge, and then a rank that is cut off from both.
    const bool judges = shard_.index == 0 || shard_.index == shard_.count - 1;
    const double delay = shard_.index == 0 ? 0 : 1 + beat_for(deadline) * (judges ? 3 : 9);
    report(deadline > 0 && alone >= deadline);
    listen(std::exchange(unreported, 0));
    if (deadline == 0) continue;
    const auto reason = judges ? verdict(ranks_, deadline) : std::nullopt;
    if (!reason && alone < deadline + 2 * delay + 4 * beat_for(deadline)) continue;
    if (alarm.wait_for(lock, stop, std::chrono::duration<double>(reason ? delay : 0),
                       [&] { return stop.stop_requested(); }))
      return;
    end_job(reason.value_or(fmt::format("Rank {} (on {}) has been cut off from the others for {:g} s.", shard_.index,
                                        ranks_[shard_.index].host, deadline)));
  }
}

void Watchdog::report(bool overdue) const {
  const auto tag = static_cast<int>((heartbeat().waiting > 0 ? waits_bit : 0) | (overdue ? overdue_bit : 0));
  for (const int judge : {0, shard_.count - 1}) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_BYTE, judge, tag, comm_.get(), &request);
    MPI_Request_free(&request);
  }
}

void Watchdog::listen(double seconds) {
  for (Witness& rank : ranks_) rank.silent_seconds += seconds;
  // A probe that finds nothing may still have brought a message in.
  for (int misses = 0; misses < 8;) {
    int found = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_.get(), &found, &status);
    misses = found != 0 ? 0 : misses + 1;
    if (found == 0) continue;
    MPI_Recv(nullptr, 0, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, comm_.get(), MPI_STATUS_IGNORE);
    const auto tag = static_cast<unsigned>(status.MPI_TAG);
    Witness& rank = ranks_[status.MPI_SOURCE];
    rank = {.host = rank.host, .waits = (tag & waits_bit) != 0, .overdue = (tag & overdue_bit) != 0};
  }
}

void Watchdog::end_job(const std::string& reason) {
  ::alarm(5);  // whose signal ends the process, should a dead file system or link hang what follows
  fmt::print(stderr, "Error: {}\n", reason);
  const std::scoped_lock lock(mutex_);
  if (last_words_) last_words_(reason);
  MPI_Abort(MPI_COMM_WORLD, 1);
  _exit(1);
}

}  // namespace whorl::dist::detail
