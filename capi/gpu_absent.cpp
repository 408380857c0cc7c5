#include <whorl/capi/gpu.h>
#include <whorl/core/error.h>

namespace whorl::capi {
namespace {

[[noreturn]] void refuse() { throw Error("This Whorl was built without CUDA."); }

}  // namespace

int current_gpu() { refuse(); }
void select_gpu(int /*index*/) noexcept {}
void forget_last_error() noexcept {}
void wait_for_caller(Device /*device*/, void* /*stream*/) { refuse(); }
std::optional<int> gpu_holding(const void* /*memory*/, Device /*device*/) { refuse(); }
void enqueue_on_gpu(const Transfer& /*transfer*/, Device /*device*/) { refuse(); }

}  // namespace whorl::capi
