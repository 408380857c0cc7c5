// Receives the tensors that running solvers send to a store, and queues their samples for training.
#pragma once

#include <whorl/io/online/unpacking.h>
#include <whorl/io/select/dataset.h>
#include <whorl/io/store/tensor_map.h>

#include <deque>
#include <thread>

namespace whorl::io {

struct ReceiverOptions {
  std::string keys = "*";  ///< A glob for the keys to receive. Other keys are left in the store.
  /// `reading.axes` describes a tensor's axes. If `reading.fields` is given, it fixes the number of channels.
  Selection reading;
  std::size_t bytes = 0;  ///< The capacity of the queue.
  /// Back-pressure: a full queue leaves tensors in the store and asks the solvers to wait. Otherwise a full queue drops
  /// its oldest sample.
  bool holds_back = false;
};

/// Runs a thread that takes tensors from a store as they arrive, however slow the trainer is, and checks them. The
/// first valid tensor fixes the shape of all samples.
class SampleReceiver {
 public:
  struct Tally {
    std::optional<SampleShape> shape;
    Index accepted = 0;      ///< The number of samples that were queued.
    Index dropped = 0;       ///< The number of queued samples that were dropped for lack of room.
    Index refused = 0;       ///< The number of tensors that failed the checks.
    Index out_of_range = 0;  ///< The number of samples that were refused as a blow-up.
    std::string latest_refusal;
  };

  SampleReceiver(TensorMap& tensor_map, ReceiverOptions options);

  /// Removes and returns up to `most` of the oldest samples in the queue.
  std::vector<Sample> take(Index most);

  Tally tally() const;

  /// Freezes the range of values seen so far. A later tensor far outside that range is refused as a solver's blow-up.
  void fix_range();

  /// Returns the number of samples that fit in `bytes`.
  static Index capacity(std::size_t bytes, const SampleShape& shape);

 private:
  void run(const std::stop_token& stop);
  bool ask_to_wait_if_full();
  void admit(const Unpacked& tensor);

  TensorMap& tensor_map_;
  ReceiverOptions options_;
  mutable std::mutex mutex_;
  std::deque<Sample> waiting_;
  Tally tally_;
  float largest_ = 0;
  bool is_range_fixed_ = false;
  std::jthread thread_;
};

}  // namespace whorl::io
