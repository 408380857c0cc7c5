#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/core/noise_scope.h>
#include <whorl/core/profile.h>

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

namespace whorl {

/// An entry of the tape. A result owns its entry, and an entry owns its inputs' entries, so dropping the result of a
/// forward pass frees its whole graph.
struct detail::Node {
  View like;  // the tensor's shape, type and device
  Tensor gradient;
  bool has_gradient = false;
  bool has_fixed_storage = false;
  bool is_frozen = false;
  std::shared_ptr<bool> is_consumed;  // shared by the tracked tensors whose gradients come from the same passes

  std::uint64_t position = 0;  // on the tape; 0 for a tracked tensor
  std::vector<std::shared_ptr<Node>> inputs;
  BackwardFunction backward;
  std::string layer;

  int pending_uses = 0;
  std::function<void()> on_final;
  std::function<void()> on_discard;
};

namespace {

using detail::Node;

thread_local int no_gradient_scopes = 0;
std::atomic<std::uint64_t> tape_length = 0;
/// Collects the entries that a `recompute` reads during its first call.
thread_local std::vector<std::shared_ptr<Node>>* entries_read = nullptr;
thread_local bool recomputing = false;

/// Sets a variable for this scope.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  ~Scoped() { variable_ = before_; }
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;

 private:
  T& variable_;
  T before_;
};

std::shared_ptr<Node> new_entry(BackwardFunction backward) {
  auto node = std::make_shared<Node>();
  node->position = ++tape_length;
  node->backward = std::move(backward);
  node->layer = LayerScope::current_name();
  return node;
}

Tensor partitioned_like(const Tensor& result, std::initializer_list<Tensor> inputs) {
  for (const Tensor& input : inputs) {
    if (input.partition() && input.shape().space() == result.shape().space())
      return result.with_partition(input.partition());
  }
  return result;
}

/// Returns the entries after position `since` on which `last` depends, in tape order, and counts the uses of their
/// inputs.
std::vector<std::shared_ptr<Node>> entries_behind(const std::shared_ptr<Node>& last, std::uint64_t since) {
  std::vector<std::shared_ptr<Node>> entries{last};
  for (std::size_t next = 0; next < entries.size(); ++next) {
    for (const auto& input : entries[next]->inputs) {
      if (input->pending_uses++ == 0 && input->position > since) entries.push_back(input);
    }
  }
  std::ranges::sort(entries, {}, &Node::position);
  return entries;
}

void run_entry(Node& node) {
  require(node.backward != nullptr, "backward: these ops have been run backward already. Run them forward again.");
  const Tensor gradient = std::exchange(node.gradient, {});
  const BackwardFunction backward = std::exchange(node.backward, nullptr);
  if (std::exchange(node.has_gradient, false)) {
    const LayerScope in_layer(node.layer, /*backward=*/true);
    backward(gradient);
  }
  for (const auto& input : std::exchange(node.inputs, {})) {
    if (--input->pending_uses == 0 && input->on_final) input->on_final();
  }
}

/// Drops the gradients that an optimiser's step has made stale, such as a discriminator's from the generator's pass.
void discard_stale_gradients(const std::vector<std::shared_ptr<Node>>& entries) {
  std::vector<Node*> fresh;
  std::shared_ptr<bool> is_consumed;
  for (const auto& entry : entries) {
    for (const auto& input : entry->inputs) {
      if (input->position > 0) continue;
      if (input->has_gradient && input->is_consumed && *input->is_consumed) {
        if (input->on_discard) input->on_discard();
        input->has_gradient = false;
      }
      if (!input->has_gradient) fresh.push_back(input.get());
      if (input->has_gradient && !is_consumed) is_consumed = input->is_consumed;
    }
  }
  if (!is_consumed) is_consumed = std::make_shared<bool>(false);
  for (Node* node : fresh) node->is_consumed = is_consumed;
}

void run_backward(const std::shared_ptr<Node>& last, std::uint64_t since) {
  auto entries = entries_behind(last, since);
  try {
    if (since == 0) discard_stale_gradients(entries);
    for (; !entries.empty(); entries.pop_back()) run_entry(*entries.back());
  } catch (...) {
    for (const auto& entry : entries) {
      for (const auto& input : entry->inputs) input->pending_uses = 0;  // parameters outlive a failed pass
    }
    throw;
  }
}

}  // namespace

Output Gradient::output() const {
  Tensor& gradient = node_->gradient;
  if (!gradient.defined()) {
    gradient = Tensor::empty(node_->like.shape, node_->like.device, node_->like.dtype);
  } else if (!node_->has_fixed_storage && gradient.shares_memory()) {
    // An adopted gradient may be another tensor's as well.
    const Tensor adopted = std::exchange(gradient, gradient.sibling(gradient.shape()));
    copy(gradient, adopted, gradient.device().stream());
  }
  return {gradient.view(), std::exchange(node_->has_gradient, true)};
}

bool Gradient::adopt(const Tensor& contribution) const {
  if (node_->has_gradient || node_->has_fixed_storage) return false;
  node_->gradient = contribution.alias(node_->like.shape);
  node_->has_gradient = true;
  return true;
}

Tensor Gradient::value() const { return node_ && node_->has_gradient ? node_->gradient : Tensor(); }

void Gradient::zero_if_unset() const {
  if (!node_->has_gradient) zero(output());
}

void Gradient::reset() const { node_->has_gradient = false; }

void Gradient::consume() const {
  if (const auto is_consumed = std::exchange(node_->is_consumed, nullptr)) *is_consumed = true;
  reset();
}

void Gradient::set_frozen(bool frozen) const { node_->is_frozen = frozen; }

bool Gradient::is_frozen() const { return node_->is_frozen; }

bool Tensor::requires_gradient() const { return node_ && !node_->is_frozen; }

void Gradient::on_discard(std::function<void()> hook) const { node_->on_discard = std::move(hook); }

void Gradient::on_final(std::function<void()> hook) const { node_->on_final = std::move(hook); }

Tensor Gradient::attach(const Tensor& values, std::shared_ptr<Node> node) {
  node->like = {.shape = values.shape(), .dtype = values.dtype(), .device = values.device()};
  Tensor tensor = values;
  tensor.node_ = std::move(node);
  return tensor;
}

Tensor track(const Tensor& values, const Tensor& storage) {
  require(!storage.defined() || storage.shape() == values.shape(),
          "track: a gradient of shape {} cannot be kept in {}.", values.shape(), storage.shape());
  auto node = std::make_shared<Node>();
  node->gradient = storage;
  node->has_fixed_storage = storage.defined();
  return Gradient::attach(values, std::move(node));
}

Tensor record(const Tensor& result, std::initializer_list<Tensor> inputs, BackwardFunction backward) {
  const auto is_summed = [&](const Tensor& input) { return input.placement().is_sharded() && input.size() != 1; };
  const bool is_sum = result.size() == 1 && std::ranges::any_of(inputs, is_summed);
  const Tensor recorded = record_by_sample(result, inputs, std::move(backward));
  return is_sum ? recorded.with_placement(recorded.placement().summed()) : recorded;
}

Tensor record_by_sample(const Tensor& result, std::initializer_list<Tensor> inputs, BackwardFunction backward) {
  require(
      std::ranges::none_of(inputs, [](const Tensor& input) { return input.placement().is_partial; }),
      "An op got one rank's share of a sum or a mean over the batch. Pass that tensor through nn::all_reduce first.");
  return record_linear(result, inputs, std::move(backward));
}

Tensor record_linear(const Tensor& result, std::initializer_list<Tensor> inputs, BackwardFunction backward) {
  const auto* placed =
      std::ranges::find_if(inputs, [](const Tensor& input) { return input.placement().part != nullptr; });
  return record_placed(
      partitioned_like(result, inputs).with_placement(placed != inputs.end() ? placed->placement() : Placement()),
      inputs, std::move(backward));
}

Tensor record_placed(const Tensor& result, std::span<const Tensor> inputs, BackwardFunction backward) {
  std::vector<std::shared_ptr<Node>> tracked;
  for (const Tensor& input : inputs) {
    if (input.requires_gradient()) tracked.push_back(Gradient(input).node_);
  }
  if (no_gradient_scopes > 0 || tracked.empty()) return result;
  if (entries_read != nullptr) {
    entries_read->insert(entries_read->end(), tracked.begin(), tracked.end());
    return result;
  }
  auto node = new_entry(std::move(backward));
  node->inputs = std::move(tracked);
  return Gradient::attach(result, std::move(node));
}

// The entry lists everything that `compute` reads, so that none of those inputs is final or backpropagated too early.
Tensor recompute(const std::function<Tensor()>& compute) {
  if (no_gradient_scopes > 0 || entries_read != nullptr) return compute();
  std::vector<std::shared_ptr<Node>> inputs;
  const NoiseScope::State noise = NoiseScope::current();
  Tensor result = [&] {
    const Scoped noting(entries_read, &inputs);
    return compute();
  }();
  if (inputs.empty() || result.requires_gradient()) return result;

  auto node = new_entry([compute, noise](const Tensor& gradient) {
    const std::uint64_t since = tape_length;
    const Gradient again = [&] {
      const Scoped repeating(recomputing, true);
      const Scoped same_noise(NoiseScope::current(), noise);
      return Gradient(compute());
    }();
    if (again && again.adopt(gradient)) run_backward(again.node_, since);
  });
  node->inputs = std::move(inputs);
  return Gradient::attach(result, std::move(node));
}

bool is_recomputing() { return recomputing; }

void backward(const Tensor& result, const Tensor& result_gradient) {
  const Gradient seed(result);
  require(seed && seed.node_->position > 0, "backward: the tensor was not computed from one that needs a gradient.");
  require(result_gradient.shape() == result.shape(), "backward: expected a gradient of shape {}, not {}.",
          result.shape(), result_gradient.shape());
  require(result_gradient.dtype() == result.dtype() && result_gradient.device() == result.device(),
          "backward: expected a {} gradient on {}, not a {} one on {}.", name_of(result.dtype()),
          to_string(result.device()), name_of(result_gradient.dtype()), to_string(result_gradient.device()));
  seed.reset();
  seed.adopt(result_gradient);

  run_backward(seed.node_, 0);
}

NoGradient::NoGradient() { ++no_gradient_scopes; }
NoGradient::~NoGradient() { --no_gradient_scopes; }
bool NoGradient::active() { return no_gradient_scopes > 0; }

}  // namespace whorl
