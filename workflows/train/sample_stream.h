// The samples that running solvers send to an online training run.
#pragma once

#include <whorl/io/online/reservoir.h>
#include <whorl/io/online/sample_receiver.h>
#include <whorl/io/online/stream_loader.h>
#include <whorl/io/store/store.h>
#include <whorl/workflows/runs/train_options.h>
#include <whorl/workflows/runs/training_recipe.h>
#include <whorl/workflows/support/context.h>
#include <whorl/workflows/support/timing.h>
#include <whorl/workflows/train/held_out_samples.h>

namespace whorl::workflows {

/// The root holds the store, and passes each sample on to all ranks, so all their reservoirs are alike.
class SampleStream {
 public:
  /// Opens the store and waits for the first samples. The option `max_time` is measured on `clock`.
  /// A continued run passes the samples that it has held out.
  SampleStream(const Context& context, const TrainOptions& options, const Stopwatch& clock, HeldOutSamples held_out);

  /// The first samples take the place of files in all that is decided before the first step.
  const io::Dataset& first_samples() const { return first_table_->dataset(); }

  /// Holds out the validation part of a split of the first samples. If the run has held out samples before, it returns
  /// a split that validates on those instead, since it may have trained on the new ones.
  Split hold_out(Split first);
  const HeldOutSamples& held_out() const { return held_out_; }

  /// Returns the source of training batches. Only `kept` of the first samples enter the reservoir; the rest are held
  /// out.
  std::unique_ptr<io::BatchSource> batches(Index kept, Device device, const io::LoaderOptions& options);

  /// Ends all waiting for samples so many seconds from now. Call it on the root.
  void wait_at_most(double seconds);

  /// Closes the store, and reports how many samples came and how many were lost. Fails if most were out of range.
  void close();

  /// Returns the samples that the reservoir holds now.
  io::SampleTable contents() const;

  /// Returns text such as "a stream of 48 x 48 x 48 with 3 channels (u, v, w)".
  std::string describe() const;
  /// Returns the number of samples that fit the reservoir.
  Index capacity() const { return capacity_; }

 private:
  /// What the root broadcasts each time the ranks ask for samples.
  struct Update {
    io::SampleShape shape;
    Index samples = 0;  ///< The number of samples that are broadcast next.
    bool solvers_have_ended = false;
    bool solvers_are_sending = false;  ///< A solver is connected, and one has sent a tensor lately.
    bool is_late = false;              ///< The time for waiting is over.
  };

  void open_store();
  void collect_first_samples();
  [[noreturn]] void fail_without_samples() const;
  std::vector<io::Sample> draw(Index count);
  std::vector<io::Sample> receive(Index most);
  void read_intake();
  void watch_solvers(bool have_sent);

  const Context& context_;
  const TrainOptions& options_;
  io::Selection reading_;
  dist::Group group_;
  const Stopwatch& clock_;
  std::size_t bytes_ = 0;
  Index capacity_ = 0;
  Update update_;
  std::vector<io::Sample> first_;
  std::unique_ptr<io::SampleTable> first_table_;
  HeldOutSamples held_out_;
  std::unique_ptr<io::Reservoir> reservoir_;
  Index added_ = 0;
  Index drawn_ = 0;

  // Only on the root.
  std::unique_ptr<io::Store> store_;
  std::unique_ptr<io::SampleReceiver> intake_;
  io::SampleReceiver::Tally tally_;
  Index next_warning_ = 1;            ///< The count of refused tensors at which to warn next.
  double next_silence_notice_ = 120;  ///< The seconds without a sample at which to say so next.
  double sent_at_;                    ///< When a solver last sent a tensor.
  double heard_at_;                   ///< When a solver last sent a tensor or was connected.
  double deadline_;
  bool has_said_why_it_waits_ = false;
};

}  // namespace whorl::workflows
