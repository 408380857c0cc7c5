// MPI moves nothing unless a thread calls into it, so a worker drives the sums that overlap with backward.
#include <whorl/core/dry_run.h>
#include <whorl/core/profile.h>
#include <whorl/dist/collectives/mpi_transport.h>
#include <whorl/dist/collectives/routes.h>
#include <whorl/dist/collectives/worker.h>
#include <whorl/dist/ranks/heartbeat.h>

#include <deque>

namespace whorl::dist::detail {
namespace {

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator(const Group& group, Device device, SumOptions options)
      : Communicator(group, options), device_(device), transport_(group) {}

  ~MpiCommunicator() override { transport_.give_up(); }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;

  Route route() const override { return device_.is_cuda() ? Route::staged_mpi : Route::mpi; }

  void finish() override {
    transport_.set_patient(false);
    const std::size_t finished = std::exchange(staged_, 0);
    if (std::exchange(worker_is_busy_, false)) {
      const Span span(Work::rank_wait, "wait for sums");
      const Waiting waiting;
      worker_.drain();
    }
    for (std::size_t i = 0; i < finished; ++i) copy(slots_[i].values, slots_[i].on_host, device_.stream());
  }

 private:
  /// The host's copy of one operand. Later ones reuse it, in the order of the device's stream.
  struct Slot {
    Event downloaded;
    Tensor staging;
    View values;
    View on_host;
  };

  void start(Job job, bool in_background) override {
    const Event* downloaded = nullptr;
    for (View& operand : job.operands) {
      if (!device_.is_cuda()) break;
      const Slot& slot = download(operand);
      operand = slot.on_host;
      downloaded = &slot.downloaded;
    }
    if (DryRun::active()) return;

    const char* name = job.name;
    const auto run = [this, job = std::move(job), downloaded, in_background] {
      if (downloaded != nullptr) downloaded->synchronize();
      transport_.set_in_background(in_background);
      job.run(transport_, job.operands);
    };
    worker_is_busy_ = worker_is_busy_ || (in_background && mpi_allows_threads());
    transport_.set_patient(worker_is_busy_);
    if (worker_is_busy_) {
      worker_.push([run, name] {
        const Span span(Work::sum, name);
        run();
      });
    } else {
      const Span span(Work::rank_wait, name);
      const Waiting waiting;
      run();
    }
  }

  const Slot& download(const View& values) {
    if (staged_ == slots_.size()) slots_.push_back({.downloaded = Event(device_)});
    Slot& slot = slots_[staged_++];
    if (!slot.staging.defined() || slot.staging.view().bytes() < values.bytes()) {
      device_.stream().synchronize();  // the old memory may still be being uploaded
      slot.staging = Tensor::pinned(values.shape, device_, values.dtype);
    }
    slot.values = values;
    slot.on_host = {.data = slot.staging.data(), .shape = values.shape, .dtype = values.dtype};
    copy(slot.on_host, values, device_.stream());
    slot.downloaded.record(device_.stream());
    return slot;
  }

  Device device_;
  MpiTransport transport_;
  std::deque<Slot> slots_;
  std::size_t staged_ = 0;
  bool worker_is_busy_ = false;
  Worker worker_;  // last, so that it stops before what it uses goes
};

}  // namespace

std::shared_ptr<Communicator> make_mpi_communicator(const Group& group, Device device, SumOptions options) {
  return std::make_shared<MpiCommunicator>(group, device, options);
}

}  // namespace whorl::dist::detail
