#include <fmt/ranges.h>
#include <unistd.h>
#include <whorl/core/option_name.h>
#include <whorl/core/standard_streams.h>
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

/// Returns the seconds between a rank's reports.
double report_interval(double deadline) { return std::clamp(deadline / 20, tick_seconds, 2.0); }

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

/// Returns the start of a sentence about the matching ranks, such as "Rank 3 (on node7) has", or nothing if none match.
template <class Predicate>
std::optional<std::string> name_ranks(const std::vector<RankStatus>& ranks, const Predicate& matches) {
  constexpr Index most_named = 8;
  std::vector<std::string> names;
  Index count = 0;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (matches(ranks[rank]) && count++ < most_named)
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

std::optional<std::string> diagnose(const std::vector<RankStatus>& ranks, double deadline) {
  if (std::ranges::none_of(ranks,
                           [&](const RankStatus& rank) { return rank.overdue || rank.silent_seconds >= deadline; }))
    return std::nullopt;
  if (const auto gone =
          name_ranks(ranks, [&](const RankStatus& rank) { return rank.silent_seconds >= deadline / 2; })) {
    return fmt::format("{} not answered within the deadline of {:g} s: dead, stopped or cut off.", *gone, deadline);
  }
  if (const auto busy = name_ranks(ranks, [](const RankStatus& rank) { return !rank.waits; })) {
    return fmt::format(
        "{} stalled for {:g} s, in computing or in a file. If a step or a checkpoint may take so long, raise {}.",
        *busy, deadline, to_string("deadline"_option));
  }
  return fmt::format("All ranks have waited for each other for {:g} s. Is the network down?", deadline);
}

Watchdog::Watchdog(const Group& group, double deadline)
    : shard_(group.shard()), comm_(MpiComm::duplicate(group.handles().data.get())), deadline_(deadline) {
  for (const std::string& host : group.all_gather(host_name())) ranks_.push_back({.host = host});
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

std::function<void(const std::string&)> Watchdog::set_on_abort(std::function<void(const std::string&)> on_abort) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(on_abort_, std::move(on_abort));
}

void Watchdog::watch(const std::stop_token& stop) {
  std::mutex unshared;
  std::unique_lock lock(unshared);
  std::condition_variable_any alarm;
  Index progress = 0;
  double idle = 0;        // seconds since this rank last made progress
  double unreported = 0;  // seconds since its last report
  while (
      !alarm.wait_for(lock, stop, std::chrono::duration<double>(tick_seconds), [&] { return stop.stop_requested(); })) {
    const double deadline = deadline_;
    const Index now = heartbeat().progress;
    const bool has_progressed = std::exchange(progress, now) != now;
    idle = has_progressed || heartbeat().stall_guards == 0 || deadline == 0 ? 0 : idle + tick_seconds;
    unreported += tick_seconds;
    if (unreported < report_interval(deadline)) continue;

    // Stagger the aborts so that one message is printed: the root's first, then the other monitor's, and last that of a
    // rank that is cut off from both.
    const bool is_monitor = shard_.index == 0 || shard_.index == shard_.count - 1;
    const double delay = shard_.index == 0 ? 0 : 1 + report_interval(deadline) * (is_monitor ? 3 : 9);
    report(deadline > 0 && idle >= deadline);
    listen(std::exchange(unreported, 0));
    if (deadline == 0) continue;
    const auto reason = is_monitor ? diagnose(ranks_, deadline) : std::nullopt;
    if (!reason && idle < deadline + 2 * delay + 4 * report_interval(deadline)) continue;
    if (alarm.wait_for(lock, stop, std::chrono::duration<double>(reason ? delay : 0),
                       [&] { return stop.stop_requested(); }))
      return;
    abort_job(reason.value_or(fmt::format("Rank {} (on {}) has been cut off from the others for {:g} s.", shard_.index,
                                          ranks_[shard_.index].host, deadline)));
  }
}

void Watchdog::report(bool overdue) const {
  const auto tag = static_cast<int>((heartbeat().waiting > 0 ? waits_bit : 0) | (overdue ? overdue_bit : 0));
  for (const int monitor : {0, shard_.count - 1}) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_BYTE, monitor, tag, comm_.get(), &request);
    MPI_Request_free(&request);
  }
}

void Watchdog::listen(double seconds) {
  for (RankStatus& rank : ranks_) rank.silent_seconds += seconds;
  // A probe that finds nothing may still have moved a message along, so probe several times.
  for (int misses = 0; misses < 8;) {
    int found = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_.get(), &found, &status);
    misses = found != 0 ? 0 : misses + 1;
    if (found == 0) continue;
    MPI_Recv(nullptr, 0, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, comm_.get(), MPI_STATUS_IGNORE);
    const auto tag = static_cast<unsigned>(status.MPI_TAG);
    RankStatus& rank = ranks_[status.MPI_SOURCE];
    rank = {.host = rank.host, .waits = (tag & waits_bit) != 0, .overdue = (tag & overdue_bit) != 0};
  }
}

void Watchdog::abort_job(const std::string& reason) {
  ::alarm(5);  // SIGALRM ends the process if a dead file system or link hangs the lines below
  print_message("Error: {}", reason);
  const std::scoped_lock lock(mutex_);
  if (on_abort_) on_abort_(reason);
  MPI_Abort(MPI_COMM_WORLD, 1);
  _exit(1);
}

}  // namespace whorl::dist::detail
