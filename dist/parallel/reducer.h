// Data-parallel training: sums the gradients over the ranks, as PyTorch's DistributedDataParallel averages them.
#pragma once

#include <whorl/core/autograd.h>
#include <whorl/dist/collectives/communicator.h>

#include <functional>
#include <vector>

namespace whorl::dist {

/// A flat buffer of gradients, with a table of its tensors in the order of the forward pass.
struct FlatGradients {
  struct Entry {
    Gradient gradient;
    Index offset;
  };

  Tensor buffer;
  std::vector<Entry> entries;
};

/// Sums gradients over the ranks while the backward pass is still running. The buffer is cut into a few buckets,
/// starting from its end as the backward pass does. A bucket is sent once it and all earlier buckets are final.
class Reducer {
 public:
  struct Options {
    SumOptions sum;
    bool scatter = false;  ///< Reduce-scatters in `finish`, so each rank gets only its `aligned_part` of the sum.
    int buckets = 3;       ///< The largest number of buckets.
    std::function<void(const Tensor& bucket)> before_sum;  ///< For Whorl's own use.
  };

  Reducer(FlatGradients gradients, const Group& group, Options options);
  Reducer(FlatGradients gradients, const Group& group) : Reducer(std::move(gradients), group, Options()) {}
  ~Reducer();
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;

  /// While held, backward passes only accumulate, as under PyTorch's `no_sync`. Release it before a step's last pass.
  void hold(bool held) { held_ = held; }

  /// Call this after the backward pass. The device's later work then sees the summed gradients.
  void finish();

 private:
  struct Bucket {
    Tensor values;
    std::size_t first_entry;
  };

  void cut_buckets();
  void mark_final(std::size_t entry);
  void send_final_buckets();
  /// Waits for the sums that were started. Another optimiser's pass may have started some that nobody wants.
  void end_step();

  FlatGradients gradients_;
  Options options_;
  std::shared_ptr<Communicator> communicator_;
  std::vector<Bucket> buckets_;
  std::vector<bool> is_final_;
  std::size_t sent_ = 0;
  bool held_ = false;
};

}  // namespace whorl::dist
