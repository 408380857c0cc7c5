// Each planted fault stands beside the corrected kernel.
#include <whorl/core/tensor.h>
#include <whorl/emulator/control.h>
#include <whorl/emulator/sanitizer.h>
#include <whorl/tests/support/expectations.h>

#include <climits>
#include <numeric>
#include <vector>
#include <whorl/kernels/cuda/indexing.cuh>
#include <whorl/kernels/cuda/ptx.cuh>

namespace whorl::emulator {
namespace {

namespace cuda = kernels::cuda;
using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::IsNan;

constexpr unsigned all_lanes = ~0U;
constexpr int threads = 128;

/// What a kernel leaves in a fresh buffer of `count` values, which is its first argument.
template <class... Parameters, class... Args>
std::vector<float> result_of(void (*kernel)(Parameters...), dim3 grid, dim3 block, Index count, const Args&... args) {
  const Tensor out = Tensor::empty({.c = count}, Device::cuda());
  cuda::launch(kernel, {grid, block}, out.device().stream(), out.data(), args...);
  return out.values();
}

std::vector<float> counting(int count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

__global__ void number_threads(float* out) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned flat = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[flat] = static_cast<float>(flat);
}

TEST(Launch, RunsEveryThreadOfEveryAxis) {
  EXPECT_EQ(result_of(number_threads, {2, 3, 2}, {5, 3, 3}, 540), counting(540));
}

TEST(Launch, GetsTheSharedMemoryThatItsGpuHasRoomFor) {
  const Tensor out = Tensor::empty({.c = 1}, Device::cuda());
  const auto launch_with = [&](std::size_t bytes) {
    cuda::launch(number_threads, {1, 1, bytes}, out.device().stream(), out.data());
    return out.values();
  };
  const std::size_t most = gpu_model() == Model::t4 ? cuda::max_shared_bytes_before_sm80 : cuda::max_shared_bytes;
  EXPECT_EQ(launch_with(most), counting(1));
  EXPECT_THAT(test::error_of<Error>([&] { launch_with(most + 1); }), HasSubstr("launching a kernel"));
}

__global__ void copy_through_shared(float* out, const float* in, bool waits) {
  auto* shared = reinterpret_cast<float*>(cuda::dynamic_shared_memory());
  const auto from = reinterpret_cast<std::uintptr_t>(in + threadIdx.x);
  cuda::start_copy<4>(cuda::shared_address(shared + threadIdx.x), from, threadIdx.x > 0);
  if (waits) cuda::finish_copies();
  out[threadIdx.x] = shared[threadIdx.x];
  cuda::finish_copies();
}

TEST(AsynchronousCopy, IsNanUntilItIsWaitedFor) {
  const Tensor in = Tensor::from_values({.c = 3}, std::vector{5.F, 6.F, 7.F}, Device::cuda());
  const Tensor out = in.sibling(in.shape());
  const auto copied = [&](bool waits) {
    cuda::launch(copy_through_shared, {1, 3, 12}, in.device().stream(), out.data(), in.data(), waits);
    return out.values();
  };
  EXPECT_THAT(copied(true), testing::ElementsAre(0, 6, 7));
  EXPECT_THAT(copied(false), Each(IsNan()));
}

TEST(Divisor, IsExactUpToTheLargestInt) {
  for (const int divisor : {1, 2, 3, 7, 192, 641, 65535, 65537, (1 << 30) - 1}) {
    for (const int n : {0, divisor - 1, divisor, INT_MAX / divisor * divisor - 1, INT_MAX}) {
      EXPECT_EQ(cuda::Divisor(divisor).quotient(n), n / divisor) << n << " / " << divisor;
    }
  }
}

TEST(Launch, EnforcesTheLimits) {
  const auto error = [](dim3 grid, dim3 block) {
    return test::error_of<Error>([&] { result_of(number_threads, grid, block, 1); });
  };
  EXPECT_THAT(error(0, 32), HasSubstr("invalid configuration"));
  EXPECT_THAT(error({1, 65536}, 32), HasSubstr("invalid configuration"));
  EXPECT_THAT(error(1, 1025), HasSubstr("invalid configuration"));
  EXPECT_THAT(error(1, {33, 32}), HasSubstr("invalid configuration"));
  EXPECT_THAT(error(1, {1, 1, 65}), HasSubstr("invalid configuration"));
  EXPECT_EQ(result_of(number_threads, 1, {32, 32}, 1024), counting(1024));
}

__global__ void record_turns(float* out, float* turn) { out[threadIdx.x] = (*turn)++; }

TEST(Launch, TakesThreadsInTheChosenOrder) {
  const auto turns = [](Order order) {
    const ScopedSettings scope({.order = order});
    return result_of(record_turns, 1, threads, threads, Tensor::zeros({}, Device::cuda()).data());
  };
  const std::vector<float> forward = counting(threads);
  const std::vector<float> reverse(forward.rbegin(), forward.rend());
  EXPECT_EQ(turns(Order::forward), forward);
  EXPECT_EQ(turns(Order::reverse), reverse);
  EXPECT_THAT(turns(Order::shuffled),
              testing::AllOf(testing::UnorderedElementsAreArray(forward), testing::Ne(forward), testing::Ne(reverse)));
}

/// Sums the threads' numbers through a tree, leaving out the barrier before the level of this width.
__global__ void __launch_bounds__(threads) tree_sum(float* out, unsigned unguarded_width) {
  __shared__ float partial[threads];
  partial[threadIdx.x] = static_cast<float>(threadIdx.x);
  for (unsigned width = threads / 2; width > 0; width /= 2) {
    if (width != unguarded_width) __syncthreads();
    if (threadIdx.x < width) partial[threadIdx.x] += partial[threadIdx.x + width];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}

TEST(Barrier, EachMissingOneSpoilsTheResult) {
  constexpr float sum = threads * (threads - 1) / 2.0F;
  constexpr int blocks = 16;
  for (const Order order : {Order::forward, Order::reverse, Order::shuffled}) {
    const ScopedSettings scope({.order = order});
    EXPECT_THAT(result_of(tree_sum, blocks, threads, blocks, 0U), Each(sum));
  }
  const ScopedSettings scope({.order = Order::shuffled});
  for (unsigned width = threads / 2; width > 0; width /= 2) {
    EXPECT_THAT(result_of(tree_sum, blocks, threads, blocks, width), testing::Not(Each(sum))) << width;
  }
}

template <class T>
__global__ void read_before_writing(float* out) {
  __shared__ T value;
  out[blockIdx.x] = static_cast<float>(value);
  value = 1;
}

TEST(SharedMemory, IsNanAtTheStartOfEachBlock) {
  EXPECT_THAT(result_of(read_before_writing<float>, 3, 1, 3), Each(IsNan()));
  EXPECT_THAT(result_of(read_before_writing<double>, 3, 1, 3), Each(IsNan()));
}

enum class Shuffle : std::uint8_t { index, down, flip };

template <class T>
__global__ void shuffle_lanes(float* out, Shuffle kind, int argument, int width) {
  T value = static_cast<T>(threadIdx.x);
  if (kind == Shuffle::index) value = __shfl_sync(all_lanes, value, argument, width);
  if (kind == Shuffle::down) value = __shfl_down_sync(all_lanes, value, argument, width);
  if (kind == Shuffle::flip) value = __shfl_xor_sync(all_lanes, value, argument, width);
  out[threadIdx.x] = static_cast<float>(value);
}

TEST(Shuffle, MovesValuesAsCudaDocumentsIt) {
  for (const auto kernel : {shuffle_lanes<float>, shuffle_lanes<double>, shuffle_lanes<int>}) {
    for (const int width : {32, 8}) {
      const auto indexed = result_of(kernel, 1, 64, 64, Shuffle::index, 11, width);
      const auto down = result_of(kernel, 1, 64, 64, Shuffle::down, 3, width);
      const auto flipped = result_of(kernel, 1, 64, 64, Shuffle::flip, 5, width);
      for (int thread = 0; thread < 64; ++thread) {
        EXPECT_EQ(indexed[thread], thread - thread % width + 11 % width);
        EXPECT_EQ(down[thread], thread % width + 3 < width ? thread + 3 : thread);
        EXPECT_EQ(flipped[thread], thread ^ 5);
      }
    }
  }
}

TEST(Shuffle, ALaneThatIsNotThereGivesNan) {
  EXPECT_THAT(result_of(shuffle_lanes<float>, 1, 20, 20, Shuffle::down, 16, 32), Contains(IsNan()).Times(12));
}

__global__ void swap_with_neighbour(float* out, bool guarded) {
  __shared__ float values[cuda::warp_size];
  values[threadIdx.x] = static_cast<float>(threadIdx.x ^ 1U);
  if (guarded) __syncwarp();
  out[threadIdx.x] = values[threadIdx.x ^ 1U];
}

TEST(Barrier, LanesDoNotRunInLockstep) {
  EXPECT_EQ(result_of(swap_with_neighbour, 1, 32, 32, true), counting(32));
  EXPECT_THAT(result_of(swap_with_neighbour, 1, 32, 32, false), Contains(IsNan()));
}

__global__ void shuffle_in_lower_half(float* out, unsigned mask) {
  float value = 1;
  if (threadIdx.x < 16) value = __shfl_xor_sync(mask, value, 1);
  __syncthreads();
  out[threadIdx.x] = value;
}

TEST(ShuffleDeathTest, AMaskMustNameTheLanesThatTakePart) {
  EXPECT_THAT(result_of(shuffle_in_lower_half, 1, 32, 32, 0xffffU), Each(1));
  EXPECT_DEATH(result_of(shuffle_in_lower_half, 1, 32, 32, all_lanes), "never arrived");
  EXPECT_DEATH(result_of(shuffle_in_lower_half, 1, 32, 32, 0xffU), "leaves it out");
}

__global__ void wait_in_branches(float* out, unsigned split) {
  if (threadIdx.x < split) {
    __syncthreads();
    out[threadIdx.x] = 1;
  } else {
    __syncthreads();
  }
}

TEST(BarrierDeathTest, AllThreadsMustWaitAtTheSameOne) {
  EXPECT_THAT(result_of(wait_in_branches, 1, 64, 64, 64U), Each(1));
  EXPECT_DEATH(result_of(wait_in_branches, 1, 64, 64, 32U), "different __syncthreads");
}

__global__ void write_at(float* out, Index index) { out[index] = 1; }
__global__ void double_at(float* out, Index index) { out[index] *= 2; }
__global__ void read_at(float* out, Index index) { out[0] = out[index]; }

#ifdef WHORL_ADDRESS_SANITIZER
constexpr const char* near_overrun = "use-after-poison";
#else
constexpr const char* near_overrun = "Overrun: the GPU wrote";
#endif

TEST(OverrunDeathTest, OfDeviceMemoryIsCaught) {
  EXPECT_EQ(result_of(write_at, 1, 1, 17, 16).back(), 1);
  EXPECT_DEATH(result_of(write_at, 1, 1, 17, 17), near_overrun);
  EXPECT_DEATH(result_of(write_at, 1, 1, 17, -1), near_overrun);
  EXPECT_DEATH(result_of(double_at, 1, 1, 17, 17), near_overrun);
  EXPECT_DEATH(result_of(read_at, 1, 1, 64, 64), "outside an allocation of 256 bytes");
}

#ifdef WHORL_ADDRESS_SANITIZER
__global__ void pass_through_shared(float* out, int offset) {
  __shared__ float values[cuda::warp_size];
  float* volatile hidden = values;  // or UndefinedBehaviorSanitizer is the first to object
  hidden[threadIdx.x + offset] = 1;
  __syncthreads();
  out[threadIdx.x] = values[threadIdx.x];
}

TEST(OverrunDeathTest, OfSharedMemoryIsCaught) {
  EXPECT_THAT(result_of(pass_through_shared, 1, 32, 32, 0), Each(1));
  EXPECT_DEATH(result_of(pass_through_shared, 1, 32, 32, 1), "global-buffer-overflow");
}
#endif

}  // namespace
}  // namespace whorl::emulator
