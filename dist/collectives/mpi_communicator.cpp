// The MPI backend. MPI makes progress only while a thread calls into it, so a worker thread drives the sums that
// overlap with the backward pass.
#include <whorl/core/dry_run.h>
#include <whorl/core/profile.h>
#include <whorl/dist/collectives/backends.h>
#include <whorl/dist/collectives/mpi_transport.h>
#include <whorl/dist/collectives/worker.h>
#include <whorl/dist/ranks/heartbeat.h>

#include <deque>

namespace whorl::dist::detail {
namespace {

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator(const Group& group, Device device, SumOptions options)
      : Communicator(group, options), device_(device), transport_(group) {}

  ~MpiCommunicator() override { transport_.cancel(); }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;

  CommBackend backend() const override { return device_.is_cuda() ? CommBackend::staged_mpi : CommBackend::mpi; }

  void finish() override {
    transport_.set_sleep_between_polls(false);
    const std::size_t finished = std::exchange(staged_, 0);
    if (std::exchange(worker_is_busy_, false)) {
      const Span span(Work::rank_wait, "wait for sums");
      const Waiting waiting;
      worker_.drain();
    }
    for (std::size_t i = 0; i < finished; ++i) copy(copies_[i].values, copies_[i].on_host, device_.stream());
  }

 private:
  /// The host's copy of one operand. Later operands reuse the buffer, in the order of the device's stream.
  struct HostCopy {
    Event downloaded;
    Tensor staging;
    View values;
    View on_host;
  };

  void start(Job job, bool in_background) override {
    const Event* downloaded = nullptr;
    for (View& operand : job.operands) {
      if (!device_.is_cuda()) break;
      const HostCopy& host_copy = download(operand);
      operand = host_copy.on_host;
      downloaded = &host_copy.downloaded;
    }
    if (DryRun::active()) return;

    const char* name = job.name;
    const auto run = [this, job = std::move(job), downloaded, in_background] {
      if (downloaded != nullptr) downloaded->synchronize();
      transport_.set_in_background(in_background);
      job.run(transport_, job.operands);
    };
    worker_is_busy_ = worker_is_busy_ || (in_background && mpi_allows_threads());
    transport_.set_sleep_between_polls(worker_is_busy_);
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

  const HostCopy& download(const View& values) {
    if (staged_ == copies_.size()) copies_.push_back({.downloaded = Event(device_)});
    HostCopy& host_copy = copies_[staged_++];
    if (!host_copy.staging.defined() || host_copy.staging.view().bytes() < values.bytes()) {
      device_.stream().synchronize();  // the old memory may still be being uploaded
      host_copy.staging = Tensor::pinned(values.shape, device_, values.dtype);
    }
    host_copy.values = values;
    host_copy.on_host = {.data = host_copy.staging.data(), .shape = values.shape, .dtype = values.dtype};
    copy(host_copy.on_host, values, device_.stream());
    host_copy.downloaded.record(device_.stream());
    return host_copy;
  }

  Device device_;
  MpiTransport transport_;
  std::deque<HostCopy> copies_;
  std::size_t staged_ = 0;
  bool worker_is_busy_ = false;
  Worker worker_;  // declared last, so that it stops before the members that it uses are destroyed
};

}  // namespace

std::shared_ptr<Communicator> make_mpi_communicator(const Group& group, Device device, SumOptions options) {
  return std::make_shared<MpiCommunicator>(group, device, options);
}

}  // namespace whorl::dist::detail
