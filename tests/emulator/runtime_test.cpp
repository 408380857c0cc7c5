#include <cuda_runtime_api.h>
#include <nccl.h>
#include <sys/mman.h>
#include <whorl/core/graph.h>
#include <whorl/core/tensor.h>
#include <whorl/emulator/control.h>
#include <whorl/tests/support/expectations.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <thread>
#include <vector>

namespace whorl::emulator {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::IsNan;

constexpr Shape shape{.c = 5};

Tensor filled(float value) { return Tensor::from_values(shape, std::vector(shape.size(), value), Device::cuda()); }

Tensor pinned(float value) {
  Tensor tensor = Tensor::pinned(shape, Device::cuda());
  std::fill_n(tensor.data(), tensor.size(), value);
  return tensor;
}

TEST(Gpus, AreToldApartAndNamedAsEmulated) {
  std::set<std::string> uuids;
  for (const Gpu& gpu : find_gpus().gpus) {
    EXPECT_THAT(gpu.name, HasSubstr("Emulated"));
    uuids.insert(gpu.uuid);
  }
  EXPECT_EQ(std::ssize(uuids), gpu_count());
}

TEST(DeviceMemory, IsFreshNanAndAligned) {
  const Tensor tensor = Tensor::empty({.c = 1237}, Device::cuda());
  EXPECT_THAT(tensor.values(), Each(IsNan()));
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(tensor.data()) % 256, 0);
}

TEST(DeviceMemory, RunsOut) {
  std::size_t available = 0;
  std::size_t total = 0;
  ASSERT_EQ(cudaMemGetInfo(&available, &total), cudaSuccess);
  void* memory = nullptr;
  EXPECT_EQ(cudaMalloc(&memory, available + 1), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST(DeviceMemory, ACopyMayNotOverrunIt) {
  const Tensor tensor = filled(1);
  std::vector<float> host(shape.size() + 1);
  EXPECT_EQ(cudaMemcpyAsync(host.data(), tensor.data(), host.size() * sizeof(float), cudaMemcpyDefault, nullptr),
            cudaErrorInvalidValue);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
}

float peek(const Tensor& tensor) { return *static_cast<const volatile float*>(tensor.data()); }
void poke(const Tensor& tensor) { *static_cast<volatile float*>(tensor.data()) = 0; }

TEST(DeviceMemoryDeathTest, TheHostMayNotTouchIt) {
  const Tensor tensor = filled(3);
  EXPECT_EQ(peek(tensor.to(Device::cpu())), 3);
  EXPECT_DEATH(peek(tensor), "The host read or wrote device memory");
  EXPECT_DEATH(poke(tensor), "The host read or wrote device memory");
}

TEST(DeviceMemoryDeathTest, TheHostMayNotTouchItWithoutProtectionKeys) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, in which the emulator has no key yet
  const auto touch = [] {
    while (pkey_alloc(0, 0) >= 0) {
    }
    const Tensor tensor = filled(3);
    if (tensor.values().front() == 3) peek(tensor);
  };
  EXPECT_DEATH(touch(), "The host read or wrote device memory");
}

/// Uploads 2 over 1 on a side stream, and reads the tensor on the main one.
std::vector<float> read_after_upload(bool wait) {
  const Tensor tensor = filled(1);
  const Tensor source = pinned(2);
  const Stream side(tensor.device());
  Event uploaded(tensor.device());
  copy(tensor, source, side);
  uploaded.record(side);
  if (wait) tensor.device().stream().wait(uploaded);
  std::vector<float> values = tensor.values();
  side.synchronize();
  return values;
}

TEST(Streams, LazyOnesExposeAMissingWaitForAProducer) {
  const ScopedSettings scope({.streams = Streams::lazy});
  EXPECT_THAT(read_after_upload(true), Each(2));
  EXPECT_THAT(read_after_upload(false), Each(1));
}

TEST(Streams, EagerOnesRunAtOnce) {
  const ScopedSettings scope({.streams = Streams::eager});
  EXPECT_THAT(read_after_upload(false), Each(2));
}

TEST(Streams, AWaitCoversOnlyTheWorkBeforeTheRecord) {
  const ScopedSettings scope({.streams = Streams::lazy});
  const Tensor tensor = filled(1);
  const Tensor first = pinned(2);
  const Tensor second = pinned(3);
  const Stream side(tensor.device());
  Event event(tensor.device());
  copy(tensor, first, side);
  event.record(side);
  tensor.device().stream().wait(event);
  copy(tensor, second, side);
  event.record(side);
  EXPECT_THAT(tensor.values(), Each(2));
  event.synchronize();
  EXPECT_THAT(tensor.values(), Each(3));
}

TEST(Copies, OfPinnedMemoryHappenLate) {
  const ScopedSettings scope({.streams = Streams::lazy});
  const Tensor tensor = filled(1);
  const Tensor source = pinned(2);
  const Tensor target = pinned(0);
  const Stream& stream = tensor.device().stream();
  copy(tensor, source, stream);
  copy(target, tensor, stream);
  *source.data() = 7;
  EXPECT_EQ(peek(target), 0);
  stream.synchronize();
  EXPECT_EQ(peek(target), 7);
}

TEST(Copies, OfPageableMemoryAreDoneWithItOnReturn) {
  const Tensor tensor = filled(1);
  const Tensor source = Tensor::zeros(shape);
  const Tensor target = Tensor::empty(shape);
  copy(tensor, source, tensor.device().stream());
  *source.data() = 7;
  copy(target, tensor, tensor.device().stream());
  EXPECT_EQ(peek(target), 0);
}

TEST(Graphs, RunNothingWhenCapturedAndKeepTheirAddresses) {
  Tensor from = filled(1);
  const Tensor original = from;
  const Tensor to = filled(0);
  const Graph graph(Device::cuda(), [&] { copy(to, from, Device::cuda().stream()); });
  EXPECT_THAT(to.values(), Each(0));
  from = filled(2);
  original.assign(std::vector(shape.size(), 3.F));
  graph.launch();
  EXPECT_THAT(to.values(), Each(3));
}

TEST(Graphs, RefuseWhatARealCaptureDoes) {
  const Stream& stream = Device::cuda().stream();
  const Stream side(Device::cuda());
  const Tensor a = filled(1);
  const Tensor b = filled(2);
  Event event(Device::cuda());
  const auto refusal = [](const std::function<void()>& work) {
    return test::error_of<Error>([&] { const Graph graph(Device::cuda(), work); });
  };
  EXPECT_THAT(refusal([&] { stream.synchronize(); }), HasSubstr("not permitted when stream is capturing"));
  EXPECT_THAT(refusal([&] { Tensor::empty({.c = 77777}, Device::cuda()); }), HasSubstr("not permitted"));
  event.record(side);
  EXPECT_THAT(refusal([&] { stream.wait(event); }), HasSubstr("uncaptured work"));
  EXPECT_THAT(refusal([&] {
                event.record(stream);
                side.wait(event);
                copy(a, b, side);
              }),
              HasSubstr("unjoined"));
}

TEST(GraphsDeathTest, ACommunicatorMayNotEndBeforeAGraphThatCapturedIt) {
  const Tensor values = filled(1);
  auto* const stream = static_cast<cudaStream_t>(values.device().stream().native());
  ncclUniqueId id{};
  ncclComm_t communicator = nullptr;
  ASSERT_EQ(ncclGetUniqueId(&id), ncclSuccess);
  ASSERT_EQ(ncclCommInitRank(&communicator, 1, id, 0), ncclSuccess);
  {
    const Graph graph(values.device(), [&] {
      ncclAllReduce(values.data(), values.data(), values.size(), ncclFloat, ncclSum, communicator, stream);
    });
    EXPECT_DEATH(ncclCommDestroy(communicator), "ncclCommDestroy would hang");
    EXPECT_DEATH(ncclCommAbort(communicator), "ncclCommAbort would hang");
  }
  EXPECT_EQ(ncclCommDestroy(communicator), ncclSuccess);
}

TEST(Runtime, ServesSeveralHostThreads) {
  const auto work = [](float value) {
    const Stream stream(Device::cuda());
    Event event(stream.device());
    for (int round = 0; round < 100; ++round) {
      const Tensor source = pinned(value);
      const Tensor target = pinned(0);
      const Tensor tensor = Tensor::empty(shape, stream.device());
      copy(tensor, source, stream);
      copy(target, tensor, stream);
      event.record(stream);
      event.synchronize();
      EXPECT_EQ(peek(target), value);
    }
  };
  const std::jthread first(work, 1);
  const std::jthread second(work, 2);
  work(3);
}

TEST(Nccl, OneRankNeedsNoMpi) {
  const Tensor first = filled(4);
  const Tensor second = filled(0);
  auto* stream = static_cast<cudaStream_t>(first.device().stream().native());
  ncclUniqueId id{};
  ncclComm_t alone = nullptr;
  ASSERT_EQ(ncclGetUniqueId(&id), ncclSuccess);
  ASSERT_EQ(ncclCommInitRank(&alone, 1, id, 0), ncclSuccess);
  EXPECT_EQ(ncclAllReduce(first.data(), first.data(), shape.size(), ncclFloat, ncclSum, alone, stream), ncclSuccess);
  ncclGroupStart();
  ncclRecv(second.data(), shape.size(), ncclFloat, 0, alone, stream);
  ncclSend(first.data(), shape.size(), ncclFloat, 0, alone, stream);
  ncclGroupEnd();
  EXPECT_THAT(second.values(), Each(4));
  EXPECT_EQ(ncclCommDestroy(alone), ncclSuccess);
}

}  // namespace
}  // namespace whorl::emulator
