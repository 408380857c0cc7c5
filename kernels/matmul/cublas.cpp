#include <cublas_v2.h>
#include <dlfcn.h>
#include <whorl/core/backend/activity.h>
#include <whorl/core/check.h>
#include <whorl/kernels/matmul/op.h>

#include <map>
#include <mutex>

namespace whorl::kernels::matmul {
namespace {

/// Loading cuBLAS makes 150 MB resident, so that waits until a matrix product needs it.
void* look_up(const char* name) {
  if (void* linked = dlsym(RTLD_DEFAULT, name)) return linked;
  void* library = dlopen(fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR).c_str(), RTLD_LAZY);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) fail("A matrix product on a GPU needs cuBLAS, which could not be loaded: {}.", dlerror());
  return function;
}

#define WHORL_CUBLAS(function) reinterpret_cast<decltype(&(function))>(look_up(#function))

void check(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS)
    fail("cuBLAS failed in {}: {}.", call, WHORL_CUBLAS(cublasGetStatusName)(status));
}

cublasOperation_t operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

void multiply(const Product& args, const Context& context) {
  static const auto create = WHORL_CUBLAS(cublasCreate_v2);
  static const auto set_stream = WHORL_CUBLAS(cublasSetStream_v2);
  static const auto sgemm = WHORL_CUBLAS(cublasSgemm_v2_64);

  // One handle a GPU, never destroyed: the CUDA runtime may be gone by the time that destructors run.
  static auto* const handles = new std::map<int, cublasHandle_t>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  auto* stream = static_cast<cudaStream_t>(context.stream.native());
  cublasHandle_t& handle = (*handles)[context.stream.device().index()];
  if (handle == nullptr) check(create(&handle), "cublasCreate");
  check(set_stream(handle, stream), "cublasSetStream");

  // Column-major cuBLAS sees each matrix transposed, so it is asked for c' = b' a'. Its default math is fp32, not TF32.
  ++detail::activity().launches;
  const float alpha = 1;
  const float beta = args.c.accumulate ? 1 : 0;
  check(
      sgemm(handle, operation(args.transpose_b), operation(args.transpose_a), args.columns(), args.rows(), args.depth(),
            &alpha, args.b.as(), args.b.shape.c, args.a.as(), args.a.shape.c, &beta, args.c.as(), args.columns()),
      "cublasSgemm_64");
}

bool is_one_float_product(const Product& args) {
  return args.batches == 1 && args.a.dtype == DType::float32 && args.b.dtype == DType::float32 &&
         args.c.dtype == DType::float32;
}

const Register<Product> cublas(
    {.name = "cublas", .target = Target::cuda, .run = multiply, .supports = is_one_float_product, .preference = 1});

}  // namespace
}  // namespace whorl::kernels::matmul
