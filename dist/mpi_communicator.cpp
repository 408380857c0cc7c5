// MPI moves nothing unless a thread calls into it, so a worker drives the sums that overlap with backward.
#include <whorl/core/profile.h>
#include <whorl/core/rehearsal.h>
#include <whorl/dist/mpi_transport.h>
#include <whorl/dist/routes.h>
#include <whorl/dist/worker.h>

#include <deque>

namespace whorl::dist::detail {
namespace {

bool mpi_allows_threads() {
  int level = 0;
  MPI_Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE;
}

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator(const Group& group, Device device, Algorithm algorithm)
      : device_(device), algorithm_(algorithm), transport_(group) {}
  ~MpiCommunicator() override { transport_.give_up(); }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;

  Route route() const override { return device_.is_cuda() ? Route::staged_mpi : Route::mpi; }

  void start_sum(const View& values) override { start(values, mpi_allows_threads()); }

  void sum(const View& values) override {
    start(values, in_flight_ > 0 && mpi_allows_threads());
    finish();
  }

  void finish() override {
    transport_.set_patient(false);
    const std::size_t finished = std::exchange(in_flight_, 0);
    if (finished > 0) {
      const Span span(Work::rank_wait, "wait for sums");
      worker_.drain();
    }
    for (std::size_t i = 0; i < finished && device_.is_cuda(); ++i)
      copy(slots_[i].values, slots_[i].on_host, device_.stream());
  }

 private:
  /// One sum in flight. Later sums reuse it, in the order of the device's stream.
  struct Slot {
    Event downloaded;
    Tensor staging;
    View values;
    View on_host;
  };

  void start(const View& values, bool in_background) {
    if (in_flight_ == slots_.size()) slots_.push_back({.downloaded = Event(device_)});
    Slot& slot = slots_[in_flight_++];
    slot.values = values;
    slot.on_host = device_.is_cuda() ? download(slot) : values;
    if (Rehearsal::active()) return;
    transport_.set_patient(in_background);
    if (in_background) {
      worker_.push([this, &slot] {
        const Span span(Work::sum, "all-reduce");
        reduce(slot);
      });
    } else {
      const Span span(Work::rank_wait, "all-reduce");
      reduce(slot);
    }
  }

  View download(Slot& slot) const {
    const View& values = slot.values;
    if (!slot.staging.defined() || slot.staging.view().bytes() < values.bytes()) {
      device_.stream().synchronize();  // the old memory may still be being uploaded
      slot.staging = Tensor::pinned(values.shape, device_, values.dtype);
    }
    const View on_host{.data = slot.staging.data(), .shape = values.shape, .dtype = values.dtype};
    copy(on_host, values, device_.stream());
    slot.downloaded.record(device_.stream());
    return on_host;
  }

  void reduce(const Slot& slot) {
    slot.downloaded.synchronize();
    const Shape shape = ring_scratch_shape(slot.on_host, transport_.shard().count);
    scratch_.resize(std::max<std::size_t>(scratch_.size(), shape.size()));
    all_reduce(transport_, algorithm_, slot.on_host,
               {.data = scratch_.data(), .shape = shape, .dtype = slot.on_host.dtype});
  }

  Device device_;
  Algorithm algorithm_;
  MpiTransport transport_;
  std::vector<double> scratch_;
  std::deque<Slot> slots_;
  std::size_t in_flight_ = 0;
  Worker worker_;  // last, so that it stops before what it uses goes
};

}  // namespace

std::shared_ptr<Communicator> make_mpi_communicator(const Group& group, Device device, Algorithm algorithm) {
  return std::make_shared<MpiCommunicator>(group, device, algorithm);
}

}  // namespace whorl::dist::detail
