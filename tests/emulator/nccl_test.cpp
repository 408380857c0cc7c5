#include <mpi.h>
#include <nccl.h>
#include <whorl/core/tensor.h>
#include <whorl/emulator/control.h>
#include <whorl/tests/support/expectations.h>

#include <memory>
#include <vector>

namespace whorl::emulator {
namespace {

using testing::Each;
using testing::IsNan;
using Communicator = std::unique_ptr<ncclComm, decltype(&ncclCommDestroy)>;

constexpr Index count = 50000;  // past MPI's eager limit

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int world_size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

ncclUniqueId id_from(int root) {
  ncclUniqueId id{};
  if (world_rank() == root) ncclGetUniqueId(&id);
  MPI_Bcast(&id, sizeof id, MPI_BYTE, root, MPI_COMM_WORLD);
  return id;
}

Communicator connect(int size, const ncclUniqueId& id, int rank) {
  ncclComm_t communicator = nullptr;
  EXPECT_EQ(ncclCommInitRank(&communicator, size, id, rank), ncclSuccess);
  return {communicator, ncclCommDestroy};
}

cudaStream_t native(const Stream& stream) { return static_cast<cudaStream_t>(stream.native()); }

class Nccl : public testing::TestWithParam<Streams> {
 public:
  Communicator connect_all() const {
    device.stream().native();  // selects the GPU
    return connect(size, id_from(0), rank);
  }
  Tensor filled(int value) const {
    return Tensor::from_values({.c = count}, std::vector(count, static_cast<float>(value)), device);
  }
  static ncclResult_t sum(const Tensor& tensor, const Communicator& among, const Stream& stream) {
    return ncclAllReduce(tensor.data(), tensor.data(), count, ncclFloat, ncclSum, among.get(), native(stream));
  }
  void pass_on(const Tensor& out, const Tensor& in, Index received) const {
    ncclGroupStart();
    EXPECT_EQ(ncclSend(out.data(), count, ncclFloat, (rank + 1) % size, all.get(), native(stream)), ncclSuccess);
    EXPECT_EQ(ncclRecv(in.data(), received, ncclFloat, previous, all.get(), native(stream)), ncclSuccess);
    EXPECT_EQ(ncclGroupEnd(), ncclSuccess);
  }
  ncclResult_t async_error() const {
    ncclResult_t error = ncclInternalError;
    ncclCommGetAsyncError(all.get(), &error);
    return error;
  }

  ScopedSettings scope{{.streams = GetParam()}};
  int rank = world_rank();
  int size = world_size();
  int previous = (rank + size - 1) % size;
  int sum_of_ranks = size * (size - 1) / 2;
  Device device = Device::cuda(rank);
  const Stream& stream = device.stream();
  Communicator all = connect_all();
};

INSTANTIATE_TEST_SUITE_P(LazyAndEager, Nccl, testing::Values(Streams::lazy, Streams::eager));

TEST_P(Nccl, SumsFloatsAndDoubles) {
  const Tensor floats = filled(rank);
  EXPECT_EQ(sum(floats, all, stream), ncclSuccess);
  EXPECT_THAT(floats.values(), Each(sum_of_ranks));

  const Tensor term = Tensor::empty({}, Device::cpu(), DType::float64);
  *term.data<double>() = 0x1p40 + rank;
  const Tensor source = term.to(device);
  const Tensor total = source.sibling({});
  EXPECT_EQ(ncclAllReduce(source.data(), total.data(), 1, ncclDouble, ncclSum, all.get(), native(stream)), ncclSuccess);
  EXPECT_EQ(*total.to(Device::cpu()).data<double>(), size * 0x1p40 + sum_of_ranks);
}

TEST_P(Nccl, PassesValuesRoundARingInStreamOrder) {
  const Tensor own = filled(rank);
  const Tensor once = filled(-1);
  const Tensor twice = filled(-1);
  pass_on(own, once, count);
  pass_on(once, twice, count);
  EXPECT_THAT(twice.values(), Each((rank + 2 * size - 2) % size));
  EXPECT_EQ(async_error(), ncclSuccess);
}

TEST_P(Nccl, ReportsSizesThatDiffer) {
  const Tensor out = filled(rank);
  const Tensor in = filled(-1);
  pass_on(out, in, count - 1);
  EXPECT_THAT(in.values().front(), IsNan());
  EXPECT_EQ(async_error(), ncclInvalidUsage);
}

TEST_P(Nccl, RefusesHostMemory) {
  EXPECT_EQ(sum(Tensor::zeros({.c = count}), all, stream), ncclInvalidArgument);
  EXPECT_EQ(sum(Tensor::pinned({.c = count}, device), all, stream), ncclInvalidArgument);
}

TEST_P(Nccl, RefusesTwoRanksOnOneGpu) {
  cudaSetDevice(0);
  ncclComm_t communicator = nullptr;
  EXPECT_EQ(ncclCommInitRank(&communicator, size, id_from(0), rank), ncclInvalidUsage);
}

TEST_P(Nccl, ConnectsASubsetInAnyOrder) {
  const ncclUniqueId id = id_from(size - 1);
  if (rank < size - 2) return;
  const Communicator pair = connect(2, id, size - 1 - rank);
  const Tensor values = filled(rank);
  EXPECT_EQ(sum(values, pair, stream), ncclSuccess);
  EXPECT_THAT(values.values(), Each(2 * size - 3));
}

TEST_P(Nccl, OneBlockedStreamDoesNotHoldUpAnother) {
  const Communicator second = connect_all();
  const Stream side(device);
  const Tensor a = filled(rank);
  const Tensor b = filled(2 * rank);
  sum(a, all, stream);
  sum(b, second, side);
  (rank == 0 ? stream : side).synchronize();
  (rank == 0 ? side : stream).synchronize();
  EXPECT_THAT(a.values(), Each(sum_of_ranks));
  EXPECT_THAT(b.values(), Each(2 * sum_of_ranks));
}

TEST_P(Nccl, GoesOnWhileTheHostIsBusyElsewhere) {
  const Tensor values = filled(rank);
  sum(values, all, stream);
  if (rank == 0) stream.synchronize();
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_THAT(values.values(), Each(sum_of_ranks));
}

TEST_P(Nccl, AnAbortFreesAStreamThatWaitsInVain) {
  const Tensor values = filled(rank);
  if (rank == 0) {
    sum(values, all, stream);
    EXPECT_EQ(cudaStreamQuery(native(stream)), cudaErrorNotReady);
  }
  EXPECT_EQ(ncclCommAbort(all.release()), ncclSuccess);
  EXPECT_EQ(cudaStreamQuery(native(stream)), cudaSuccess);
}

}  // namespace
}  // namespace whorl::emulator

int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &threading);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
