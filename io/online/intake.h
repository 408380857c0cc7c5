#pragma once

#include <whorl/io/online/unpacking.h>
#include <whorl/io/select/dataset.h>
#include <whorl/io/store/tensor_map.h>

#include <deque>
#include <thread>

namespace whorl::io {

struct IntakeOptions {
  std::string keys = "*";  ///< A glob. Other keys are left alone.
  Selection reading;       ///< Its axes are those of a tensor. Its fields, if any, say how many channels there must be.
  std::size_t bytes = 0;   ///< Of the samples that may wait here.
  /// When it is full: leave tensors in the store and ask the solvers to wait, instead of dropping the oldest sample.
  bool holds_back = false;
};

/// A thread that empties a store as tensors come, however slow the trainer is, and checks them. The first sound one
/// decides the shape of all.
class Intake {
 public:
  struct Tally {
    std::optional<SampleShape> shape;
    Index accepted = 0;  ///< Samples.
    Index dropped = 0;   ///< Of those, for lack of room.
    Index refused = 0;   ///< Tensors.
    std::string latest_refusal;
  };

  Intake(TensorMap& tensor_map, IntakeOptions options);

  /// The oldest samples that wait.
  std::vector<Sample> take(Index most);

  Tally tally() const;

  /// From now on, a value far beyond all so far shows that its solver has blown up.
  void fix_range();

  /// How many samples fit so many bytes.
  static Index capacity(std::size_t bytes, const SampleShape& shape);

 private:
  void run(const std::stop_token& stop);
  bool ask_to_wait_if_full();
  void admit(const Unpacked& tensor);

  TensorMap& tensor_map_;
  IntakeOptions options_;
  mutable std::mutex mutex_;
  std::deque<Sample> waiting_;
  Tally tally_;
  float largest_ = 0;
  bool is_range_fixed_ = false;
  std::jthread thread_;
};

}  // namespace whorl::io
