#pragma once

#include <whorl/dist/ranks/world.h>
#include <whorl/io/online/reservoir.h>
#include <whorl/io/online/sample_receiver.h>
#include <whorl/io/online/stream_loader.h>
#include <whorl/workflows/runs/train_settings.h>
#include <whorl/workflows/support/timing.h>

namespace whorl::workflows {

/// The samples of `whorl train --online`. The root holds the store, and passes each sample on to all ranks, whose
/// reservoirs are therefore alike.
class SampleStream {
 public:
  /// Opens the store and waits for the first samples. `clock` is the one that `--max-time` goes by.
  SampleStream(const TrainSettings& settings, const dist::World& world, const Stopwatch& clock);

  /// They stand in for the files, in all that is decided before the first step.
  const io::Dataset& first_samples() const { return first_table_->dataset(); }

  /// Of the first samples, only so many go into the reservoir. The rest are held out.
  std::unique_ptr<io::BatchSource> batches(Index kept, Device device, const io::LoaderOptions& options);

  /// On the root: no wait for samples goes on beyond so many seconds from now.
  void wait_at_most(double seconds);

  /// Sends the solvers away, and says what became of their samples.
  void close();

  /// What the reservoir holds.
  io::SampleTable contents() const;

  /// "a stream of 48 x 48 x 48 with 3 channels (u, v, w)"
  std::string describe() const;
  Index capacity() const { return capacity_; }

 private:
  /// What the root tells all ranks, each time they meet.
  struct News {
    io::SampleShape shape;
    Index samples = 0;  ///< That follow.
    bool solvers_have_ended = false;
    bool is_late = false;
  };

  void open_store();
  void collect_first_samples();
  [[noreturn]] void fail_without_samples() const;
  std::vector<io::Sample> draw(Index count);
  std::vector<io::Sample> receive(Index most);
  void read_intake();
  void watch_solvers(bool have_sent);
  void note(const std::string& line) const;

  const TrainSettings& settings_;
  io::Selection reading_;
  dist::Group group_;
  const Stopwatch& clock_;
  std::size_t bytes_ = 0;
  Index capacity_ = 0;
  News news_;
  std::vector<io::Sample> first_;
  std::unique_ptr<io::SampleTable> first_table_;
  std::unique_ptr<io::Reservoir> reservoir_;
  Index added_ = 0;
  Index drawn_ = 0;

  // Only on the root.
  std::unique_ptr<io::Store> store_;
  std::unique_ptr<io::SampleReceiver> intake_;
  io::SampleReceiver::Tally tally_;
  Index next_warning_ = 1;  ///< Comes when so many tensors have been refused.
  double silence_worth_noting_ = 120;
  double sent_at_;   ///< When a solver last sent a tensor,
  double heard_at_;  ///< and when one last did that or was connected.
  double deadline_;
};

}  // namespace whorl::workflows
