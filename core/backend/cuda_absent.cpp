#include <whorl/core/backend/backend.h>
#include <whorl/core/error.h>

namespace whorl::detail {

std::unique_ptr<Backend> make_cuda_backend(int /*index*/) { throw Error("This Whorl was built without CUDA."); }

GpuSurvey survey_gpus() { return {.why_none = "this Whorl was built without CUDA"}; }

void push_range(const char* /*name*/) {}
void pop_range() {}

}  // namespace whorl::detail
