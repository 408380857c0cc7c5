// Convolution by cuDNN, wherever it has a suitable engine. The variant "cudnn" is the first plan from `make_plans`.
// "cudnn#2" and so on are the later plans, for the tuner to try.
#include <whorl/kernels/arithmetic/op.h>
#include <whorl/kernels/conv/cudnn_plan.h>

#include <map>
#include <mutex>

namespace whorl::kernels::conv {
namespace {

using cudnn::Direction;

/// The arguments of any direction, named as in the forward one.
struct Operands {
  Direction direction;
  Window window;
  View x;
  View w;
  View y;
  bool accumulate;

  /// cuDNN writes the type that it reads, so a bfloat16 weight gradient goes to scratch memory and is then widened.
  std::size_t detour_bytes() const { return w.dtype != x.dtype ? round_up(w.size() * size_of(x.dtype), 256) : 0; }

  cudnn::Problem problem() const {
    return {direction, window, x.shape, w.shape, y.shape, accumulate && detour_bytes() == 0, x.dtype};
  }
};

Operands operands_of(const Forward& args) {
  return {Direction::forward, args.window, args.x, args.w, args.y, args.y.accumulate};
}
Operands operands_of(const BackwardData& args) {
  return {Direction::backward_data, args.window, args.dx, args.w, args.dy, args.dx.accumulate};
}
Operands operands_of(const BackwardWeights& args) {
  return {Direction::backward_weights, args.window, args.x, args.dw, args.dy, args.dw.accumulate};
}

auto key_of(const cudnn::Problem& problem) {
  const auto sizes = [](const Shape& shape) { return std::array{shape.n, shape.d, shape.h, shape.w, shape.c}; };
  return std::tuple(problem.direction, problem.accumulate, problem.dtype, problem.window.settings().numbers,
                    sizes(problem.x), sizes(problem.w), sizes(problem.y));
}

constexpr std::array names{"cudnn", "cudnn#2", "cudnn#3", "cudnn#4", "cudnn#5", "cudnn#6"};

/// A GPU's handle and plans, for one thread at a time.
class Library {
 public:
  explicit Library(Device device) : lock_(mutex()), state_(states()[device.index()]) {
    device.stream().native();  // a handle belongs to the GPU that is current
    if (state_.handle == nullptr) cudnn::check(cudnnCreate(&state_.handle), "cudnnCreate");
  }

  /// Null if there are not that many engines. Plans can take seconds to make, so the later ones are made on demand.
  const cudnn::Plan* plan_for(const cudnn::Problem& problem, std::size_t engine) {
    Plans& plans = state_.plans[key_of(problem)];
    if (engine >= plans.sought) {
      const std::size_t count = engine == 0 ? 1 : names.size();
      std::vector<cudnn::Plan> all = cudnn::make_plans(state_.handle, problem, count);
      // Keeps the earlier plans, since graphs may still refer to them.
      for (std::size_t i = plans.found.size(); i < all.size(); ++i) plans.found.push_back(all[i]);
      plans.sought = count;
    }
    return engine < plans.found.size() ? &plans.found[engine] : nullptr;
  }

  void run(const Operands& operands, std::size_t engine, void* w, void* workspace, const Stream& stream) {
    cudnn::check(cudnnSetStream(state_.handle, static_cast<cudaStream_t>(stream.native())), "cudnnSetStream");
    cudnn::execute(state_.handle, *plan_for(operands.problem(), engine), operands.x.data, w, operands.y.data,
                   workspace);
  }

 private:
  struct Plans {
    std::vector<cudnn::Plan> found;
    std::size_t sought = 0;
  };

  struct State {
    cudnnHandle_t handle = nullptr;
    std::map<decltype(key_of({})), Plans> plans;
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

bool supports(const Operands& operands, std::size_t engine) {
  for (const View& view : {operands.x, operands.w, operands.y}) {
    if (view.size() == 0 || reinterpret_cast<std::uintptr_t>(view.data) % cudnn::alignment != 0) return false;
  }
  return Library(operands.x.device).plan_for(operands.problem(), engine) != nullptr;
}

std::size_t scratch_bytes(const Operands& operands, std::size_t engine) {
  const cudnn::Plan* plan = Library(operands.x.device).plan_for(operands.problem(), engine);
  return plan != nullptr ? operands.detour_bytes() + plan->workspace_bytes : 0;
}

/// The generic engine runs only where the tuner has found it faster than Whorl's own kernels.
bool pays(const Operands& operands, std::size_t engine) {
  const cudnn::Plan* plan = Library(operands.x.device).plan_for(operands.problem(), engine);
  return plan != nullptr && plan->engine != cudnn::generic_engine;
}

void convolve(const Operands& operands, std::size_t engine, const Context& context) {
  const bool detour = operands.detour_bytes() > 0;
  const View w = detour ? View{context.scratch, operands.w.shape, operands.x.dtype, operands.x.device} : operands.w;
  Library(w.device).run(operands, engine, w.data, static_cast<std::byte*>(context.scratch) + operands.detour_bytes(),
                        context.stream);
  if (detour) run(arithmetic::Cast{.x = w, .y = {operands.w, operands.accumulate}});
}

template <class Args, std::size_t... Engine>
std::array<Register<Args>, sizeof...(Engine)> rows(std::index_sequence<Engine...>) {
  return {Register<Args>(
      {.name = names[Engine],
       .target = Target::cuda,
       .run = [](const Args& args, const Context& context) { convolve(operands_of(args), Engine, context); },
       .scratch_bytes = [](const Args& args) { return scratch_bytes(operands_of(args), Engine); },
       .supports = [](const Args& args) { return supports(operands_of(args), Engine); },
       .preference = Engine == 0 ? 3 : 2,
       .pays = [](const Args& args) { return pays(operands_of(args), Engine); }})...};
}

constexpr std::make_index_sequence<names.size()> engines;
const auto forward_rows = rows<Forward>(engines);
const auto backward_data_rows = rows<BackwardData>(engines);
const auto backward_weights_rows = rows<BackwardWeights>(engines);

}  // namespace
}  // namespace whorl::kernels::conv
