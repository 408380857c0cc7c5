#pragma once

#include <whorl/core/autograd.h>
#include <whorl/dist/collectives/communicator.h>

#include <functional>
#include <vector>

namespace whorl::dist {

/// A flat buffer of gradients, with the table of its tensors in the order of the forward pass.
struct FlatGradients {
  struct Entry {
    Gradient gradient;
    Index offset;
  };

  Tensor buffer;
  std::vector<Entry> entries;
};

/// Sums gradients over the ranks while backward is still running. The buffer is cut into a few buckets from its
/// end, where backward starts, and each leaves as soon as it and those before it are final.
class Reducer {
 public:
  struct Options {
    SumOptions sum;
    bool scatter = false;  ///< Each rank gets only the sum of its `aligned_part`, once backward is over.
    int buckets = 3;       ///< At most.
    std::function<void(const Tensor& bucket)> before_sum;  ///< For Whorl's own use.
  };

  Reducer(FlatGradients gradients, const Group& group, Options options);
  Reducer(FlatGradients gradients, const Group& group) : Reducer(std::move(gradients), group, Options()) {}
  ~Reducer();
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;

  /// While held, backward passes only accumulate. Let go before a step's last one.
  void hold(bool held) { held_ = held; }

  /// Call after backward: the device's later work sees the sums.
  void finish();

 private:
  struct Bucket {
    Tensor values;
    std::size_t first_entry;
  };

  void cut_buckets();
  void mark_final(std::size_t entry);
  void send_final_buckets();

  FlatGradients gradients_;
  Options options_;
  std::shared_ptr<Communicator> communicator_;
  std::vector<Bucket> buckets_;
  std::vector<bool> is_final_;
  std::size_t sent_ = 0;
  bool held_ = false;
};

}  // namespace whorl::dist
