// cuDNN and NCCL are loaded when first called, so that a CUDA build starts, and trains on the CPU, without them.
// Their functions are defined here as forwarders, hidden from other libraries. An unlisted function fails to link.
#include <cudnn.h>
#include <dlfcn.h>
#include <nccl.h>
#include <whorl/core/check.h>

#include <string>

namespace {

struct Library {
  const char* name;
  const char* stem;
  int version;
};

constexpr Library cudnn{.name = "cuDNN", .stem = "cudnn", .version = CUDNN_MAJOR};
constexpr Library nccl{.name = "NCCL", .stem = "nccl", .version = NCCL_MAJOR};

void* look_up(const Library& library, const char* function) {
  if (void* linked = dlsym(RTLD_DEFAULT, function)) return linked;  // by the program, or the emulator's
  void* loaded = dlopen(fmt::format("lib{}.so.{}", library.stem, library.version).c_str(), RTLD_LAZY);
  return loaded != nullptr ? dlsym(loaded, function) : nullptr;
}

void* insist_on(const Library& library, const char* function) {
  if (void* found = look_up(library, function)) return found;
  whorl::fail("This work on a GPU needs {} {}, which could not be loaded: {}. Add its folder to LD_LIBRARY_PATH.",
              library.name, library.version, dlerror());
}

}  // namespace

#define WHORL_HIDDEN __attribute__((visibility("hidden")))

// NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
#define WHORL_FORWARD(library, Result, function, parameters, arguments)                            \
  WHORL_HIDDEN Result function parameters {                                                        \
    static const auto real = reinterpret_cast<decltype(&function)>(insist_on(library, #function)); \
    return real arguments;                                                                         \
  }

// Each version is 0 if the library is missing.
WHORL_HIDDEN std::size_t cudnnGetVersion() {
  static const auto real = reinterpret_cast<decltype(&cudnnGetVersion)>(look_up(cudnn, "cudnnGetVersion"));
  return real != nullptr ? real() : 0;
}

WHORL_HIDDEN ncclResult_t ncclGetVersion(int* version) {
  static const auto real = reinterpret_cast<decltype(&ncclGetVersion)>(look_up(nccl, "ncclGetVersion"));
  *version = 0;
  return real != nullptr ? real(version) : ncclSystemError;
}

using Descriptor = cudnnBackendDescriptor_t;
using Attribute = cudnnBackendAttributeName_t;
using AttributeType = cudnnBackendAttributeType_t;

WHORL_FORWARD(cudnn, cudnnStatus_t, cudnnCreate, (cudnnHandle_t * handle), (handle))
WHORL_FORWARD(cudnn, cudnnStatus_t, cudnnSetStream, (cudnnHandle_t handle, cudaStream_t stream), (handle, stream))
WHORL_FORWARD(cudnn, const char*, cudnnGetErrorString, (cudnnStatus_t status), (status))
WHORL_FORWARD(cudnn, void, cudnnGetLastErrorString, (char* message, std::size_t size), (message, size))
WHORL_FORWARD(cudnn, cudnnStatus_t, cudnnBackendCreateDescriptor, (cudnnBackendDescriptorType_t type, Descriptor* made),
              (type, made))
WHORL_FORWARD(cudnn, cudnnStatus_t, cudnnBackendDestroyDescriptor, (Descriptor descriptor), (descriptor))
WHORL_FORWARD(cudnn, cudnnStatus_t, cudnnBackendFinalize, (Descriptor descriptor), (descriptor))
WHORL_FORWARD(cudnn, cudnnStatus_t, cudnnBackendSetAttribute,
              (Descriptor of, Attribute name, AttributeType type, std::int64_t count, const void* values),
              (of, name, type, count, values))
WHORL_FORWARD(cudnn, cudnnStatus_t, cudnnBackendGetAttribute,
              (Descriptor of, Attribute name, AttributeType type, std::int64_t room, std::int64_t* count, void* values),
              (of, name, type, room, count, values))
WHORL_FORWARD(cudnn, cudnnStatus_t, cudnnBackendExecute, (cudnnHandle_t handle, Descriptor plan, Descriptor operands),
              (handle, plan, operands))

WHORL_FORWARD(nccl, const char*, ncclGetErrorString, (ncclResult_t result), (result))
WHORL_FORWARD(nccl, ncclResult_t, ncclGetUniqueId, (ncclUniqueId * id), (id))
WHORL_FORWARD(nccl, ncclResult_t, ncclCommInitRank, (ncclComm_t * comm, int ranks, ncclUniqueId id, int rank),
              (comm, ranks, id, rank))
WHORL_FORWARD(nccl, ncclResult_t, ncclCommGetAsyncError, (ncclComm_t comm, ncclResult_t* error), (comm, error))
WHORL_FORWARD(nccl, ncclResult_t, ncclCommAbort, (ncclComm_t comm), (comm))
WHORL_FORWARD(nccl, ncclResult_t, ncclCommDestroy, (ncclComm_t comm), (comm))
WHORL_FORWARD(nccl, ncclResult_t, ncclGroupStart, (), ())
WHORL_FORWARD(nccl, ncclResult_t, ncclGroupEnd, (), ())
WHORL_FORWARD(nccl, ncclResult_t, ncclSend,
              (const void* from, std::size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
               cudaStream_t stream),
              (from, count, type, peer, comm, stream))
WHORL_FORWARD(nccl, ncclResult_t, ncclRecv,
              (void* to, std::size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream),
              (to, count, type, peer, comm, stream))
WHORL_FORWARD(nccl, ncclResult_t, ncclAllReduce,
              (const void* from, void* to, std::size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
               cudaStream_t stream),
              (from, to, count, type, op, comm, stream))
// NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
