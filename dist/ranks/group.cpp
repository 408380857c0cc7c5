#include <whorl/core/profile.h>
#include <whorl/dist/ranks/error_sync.h>
#include <whorl/dist/ranks/group.h>
#include <whorl/dist/ranks/heartbeat.h>
#include <whorl/dist/ranks/mpi_handles.h>

#include <algorithm>
#include <chrono>
#include <numeric>

namespace whorl::dist {
namespace {

/// Calls `body(first, count)` for pieces that MPI's 32-bit counts can describe.
template <class Body>
void in_pieces(Index total, const Body& body) {
  constexpr Index piece = Index{1} << 28;
  for (Index first = 0; first < total; first += piece) body(first, static_cast<int>(std::min(piece, total - first)));
}

}  // namespace

Group::Group(std::shared_ptr<const detail::GroupHandles> handles, int host)
    : host_(host), handles_(std::move(handles)) {
  MPI_Comm_rank(handles_->data.get(), &shard_.index);
  MPI_Comm_size(handles_->data.get(), &shard_.count);
}

Group Group::split(int colour) const {
  if (size() == 1) return *this;
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(handles_->data.get(), colour, rank(), &part);
  return Group(std::make_shared<detail::GroupHandles>(part), host_);
}

void Group::agree(const std::function<void()>& work, Wait wait) const {
  const auto failure = detail::Failure::of(work);
  std::optional<Span> span;
  if (size() > 1) span.emplace(Work::rank_wait, "agree");
  const auto outcome = detail::sync_errors(
      *this, failure, false,
      wait == Wait::asleep ? std::optional<std::chrono::seconds>(std::chrono::years(1)) : std::nullopt);
  if (outcome && outcome->failure) outcome->failure->raise();
}

void Group::on_root(const std::function<void()>& work) const {
  agree([&] {
    if (is_root()) work();
  });
}

double Group::sum(double mine) const {
  const std::vector<double> all = all_gather(std::vector{mine});
  return std::accumulate(all.begin(), all.end(), 0.0);
}

int Group::max(int mine) const {
  const detail::Waiting waiting;
  if (size() > 1) MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_INT, MPI_MAX, handles_->data.get());
  return mine;
}

std::string Group::broadcast(std::string text) const {
  text.resize(broadcast(text.size()));
  broadcast_bytes(std::as_writable_bytes(std::span(text)));
  return text;
}

std::vector<std::string> Group::all_gather(const std::string& mine) const {
  const std::vector<std::size_t> lengths = all_gather(std::vector{mine.size()});
  std::vector<char> padded(mine.begin(), mine.end());
  padded.resize(std::ranges::max(lengths) + 1);
  const std::vector<char> all = all_gather(padded);
  std::vector<std::string> texts(size());
  for (int from = 0; from < size(); ++from) texts[from].assign(&all[from * padded.size()], lengths[from]);
  return texts;
}

void Group::gather_bytes(std::span<const std::byte> mine,
                         const std::function<void(int, std::span<const std::byte>)>& take) const {
  const std::vector<Index> lengths = all_gather(std::vector<Index>{std::ssize(mine)});
  const detail::Waiting waiting;
  if (!is_root()) {
    in_pieces(std::ssize(mine),
              [&](Index first, int count) { MPI_Send(&mine[first], count, MPI_BYTE, 0, 0, handles_->data.get()); });
    return;
  }
  take(0, mine);
  std::vector<std::byte> theirs;
  for (int from = 1; from < size(); ++from) {
    theirs.resize(lengths[from]);
    in_pieces(lengths[from], [&](Index first, int count) {
      MPI_Recv(&theirs[first], count, MPI_BYTE, from, 0, handles_->data.get(), MPI_STATUS_IGNORE);
    });
    take(from, theirs);
  }
}

void Group::all_gather_bytes(std::span<const std::byte> mine, std::span<std::byte> all) const {
  if (size() == 1) {
    std::ranges::copy(mine, all.begin());
    return;
  }
  const detail::Waiting waiting;
  const auto count = static_cast<int>(mine.size());
  MPI_Allgather(mine.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE, handles_->data.get());
}

void Group::broadcast_bytes(std::span<std::byte> bytes) const {
  if (size() == 1) return;
  const detail::Waiting waiting;
  in_pieces(std::ssize(bytes),
            [&](Index first, int count) { MPI_Bcast(&bytes[first], count, MPI_BYTE, 0, handles_->data.get()); });
}

}  // namespace whorl::dist
