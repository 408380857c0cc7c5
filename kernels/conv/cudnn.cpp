// Convolution by cuDNN, wherever it has a suitable engine.
#include <whorl/kernels/conv/cudnn_plan.h>
#include <whorl/kernels/conv/op.h>

#include <map>
#include <mutex>
#include <tuple>

namespace whorl::kernels::conv {
namespace {

using cudnn::Direction;

/// The arguments of any direction, named as in the forward one.
struct Call {
  Direction direction;
  Window window;
  View x;
  View w;
  View y;
  bool accumulate;
};

Call as_call(const Forward& args) {
  return {Direction::forward, args.window, args.x, args.w, args.y, args.y.accumulate};
}
Call as_call(const BackwardData& args) {
  return {Direction::backward_data, args.window, args.dx, args.w, args.dy, args.dx.accumulate};
}
Call as_call(const BackwardWeights& args) {
  return {Direction::backward_weights, args.window, args.x, args.dw, args.dy, args.dw.accumulate};
}

auto key_of(const Call& call) {
  const auto sizes = [](const Shape& shape) { return std::array{shape.n, shape.d, shape.h, shape.w, shape.c}; };
  return std::tuple(call.direction, call.accumulate, call.window.stride, call.window.padding, sizes(call.x.shape),
                    sizes(call.w.shape), sizes(call.y.shape));
}

/// A GPU's handle and plans, for one thread at a time.
class Library {
 public:
  explicit Library(Device device) : lock_(mutex()), state_(states()[device.index()]) {
    device.stream().native();  // a handle belongs to the GPU that is current
    if (state_.handle == nullptr) cudnn::check(cudnnCreate(&state_.handle), "cudnnCreate");
  }

  /// Null if there is no engine. Either answer is worked out once.
  const cudnn::Plan* plan_for(const Call& call) {
    const auto key = key_of(call);
    auto entry = state_.plans.find(key);
    if (entry == state_.plans.end()) {
      const cudnn::Problem problem{call.direction, call.window,  call.x.shape,
                                   call.w.shape,   call.y.shape, call.accumulate};
      entry = state_.plans.emplace(key, cudnn::make_plan(state_.handle, problem)).first;
    }
    const std::optional<cudnn::Plan>& plan = entry->second;
    return plan ? &*plan : nullptr;
  }

  void run(const Call& call, const Context& context) {
    cudnn::check(cudnnSetStream(state_.handle, static_cast<cudaStream_t>(context.stream.native())), "cudnnSetStream");
    cudnn::execute(state_.handle, *plan_for(call), call.x.data, call.w.data, call.y.data, context.scratch);
  }

 private:
  struct State {
    cudnnHandle_t handle = nullptr;
    std::map<decltype(key_of({})), std::optional<cudnn::Plan>> plans;
  };

  static std::mutex& mutex() {
    static std::mutex mutex;
    return mutex;
  }

  /// Never destroyed: the CUDA runtime may be gone by the time that destructors run.
  static std::map<int, State>& states() {
    static auto* const states = new std::map<int, State>;
    return *states;
  }

  std::scoped_lock<std::mutex> lock_;
  State& state_;
};

template <class Args>
bool supports(const Args& args) {
  const Call call = as_call(args);
  for (const View& operand : {call.x, call.w, call.y}) {
    if (operand.size() == 0 || reinterpret_cast<std::uintptr_t>(operand.data) % cudnn::alignment != 0) return false;
  }
  return Library(args.subject().device).plan_for(call) != nullptr;
}

template <class Args>
std::size_t scratch_bytes(const Args& args) {
  const cudnn::Plan* plan = Library(args.subject().device).plan_for(as_call(args));
  return plan != nullptr ? plan->workspace_bytes : 0;
}

template <class Args>
void convolve(const Args& args, const Context& context) {
  Library(args.subject().device).run(as_call(args), context);
}

template <class Args>
constexpr Variant<Args> variant{.name = "cudnn",
                                .target = Target::cuda,
                                .run = convolve<Args>,
                                .scratch_bytes = scratch_bytes<Args>,
                                .supports = supports<Args>,
                                .preference = 1};

const Register<Forward> forward(variant<Forward>);
const Register<BackwardData> backward_data(variant<BackwardData>);
const Register<BackwardWeights> backward_weights(variant<BackwardWeights>);

}  // namespace
}  // namespace whorl::kernels::conv
