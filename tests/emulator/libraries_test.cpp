// The cuDNN and cuBLAS variants against the stand-ins: which calls they take, and what the stand-ins refuse.
#include <whorl/core/tensor.h>
#include <whorl/emulator/control.h>
#include <whorl/kernels/conv/cudnn_plan.h>
#include <whorl/kernels/conv/op.h>
#include <whorl/kernels/matmul/op.h>
#include <whorl/tests/support/expectations.h>

#include <algorithm>

#include <memory>

namespace whorl::emulator {
namespace {

namespace conv = kernels::conv;
namespace cudnn = kernels::cudnn;
using testing::HasSubstr;

template <class Args>
const kernels::Table::Row& row_of(std::string_view variant) {
  const auto& rows = kernels::Table::named(Args::name).rows();
  return *std::ranges::find(rows, variant, &kernels::Table::Row::name);
}

/// The same small whole numbers on the GPU and for the reference, so that every order of summing is exact.
struct Twins {
  Twins(const Shape& shape, Index salt) : exact(Tensor::empty(shape, Device::cpu(), DType::float64)) {
    std::vector<float> values(shape.size());
    for (Index i = 0; i < shape.size(); ++i) exact.data<double>()[i] = values[i] = (i * i + salt * i) % 23 % 9 - 4.0F;
    on_gpu = Tensor::from_values(shape, values, Device::cuda());
  }
  bool agree() const { return std::ranges::equal(on_gpu.values(), std::span(exact.data<double>(), exact.size())); }

  Tensor exact;
  Tensor on_gpu;
};

/// Runs `make(side)` on both sides, and checks that the GPU's result came from the variant and is right.
template <class Make>
void compare(std::string_view variant, const Twins& result, const Make& make) {
  const auto& row = row_of<decltype(make(&Twins::exact))>(variant);
  const Index calls = row.calls;
  kernels::run(make(&Twins::exact));
  kernels::run(make(&Twins::on_gpu));
  RC_ASSERT(row.calls == calls + 1);
  RC_ASSERT(result.agree());
}

Index draw(Index least, Index most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

TEST(Cudnn, TakesAnyStrideAndPaddingInEachDirection) {
  const ScopedSettings scope({.engines = Engines::all});
  test::check_property([] {
    conv::Window window;
    Extent in{1, 1, 1};
    Extent taps{1, 1, 1};
    Extent out{1, 1, 1};
    for (Index axis = draw(0, 1); axis < 3; ++axis) {
      window.stride[axis] = draw(1, 3);
      window.padding[axis] = draw(0, 3);
      in[axis] = draw(1, 7);
      const Index padded = window.padding[axis] + in[axis] + draw(0, 3);
      taps[axis] = draw(1, std::min<Index>(padded, 4));
      out[axis] = (padded - taps[axis]) / window.stride[axis] + 1;
    }
    const Shape x_shape = Shape::of(draw(1, 2), in, draw(1, 6));
    const Shape w_shape = Shape::of(draw(1, 6), taps, x_shape.c);
    const Shape y_shape = Shape::of(x_shape.n, out, w_shape.n);
    const bool accumulate = draw(0, 1) == 1;
    const Twins x(x_shape, 1);
    const Twins w(w_shape, 2);
    const Twins dy(y_shape, 3);
    const Twins y(y_shape, 4);
    const Twins dx(x_shape, 5);
    const Twins dw(w_shape, 6);
    compare("cudnn", y,
            [&](auto side) { return conv::Forward{window, x.*side, w.*side, {(y.*side).view(), accumulate}}; });
    compare("cudnn", dx,
            [&](auto side) { return conv::BackwardData{window, dy.*side, w.*side, {(dx.*side).view(), accumulate}}; });
    compare("cudnn", dw, [&](auto side) {
      return conv::BackwardWeights{window, x.*side, dy.*side, {(dw.*side).view(), accumulate}};
    });
  });
}

TEST(Cublas, TakesEveryTransposition) {
  test::check_property([] {
    const Index rows = draw(1, 9);
    const Index depth = draw(1, 9);
    const Index columns = draw(1, 9);
    const bool transpose_a = draw(0, 1) == 1;
    const bool transpose_b = draw(0, 1) == 1;
    const bool accumulate = draw(0, 1) == 1;
    const Twins a(transpose_a ? Shape{.n = depth, .c = rows} : Shape{.n = rows, .c = depth}, 1);
    const Twins b(transpose_b ? Shape{.n = columns, .c = depth} : Shape{.n = depth, .c = columns}, 2);
    const Twins c({.n = rows, .c = columns}, 3);
    compare("cublas", c, [&](auto side) {
      return kernels::matmul::Product{a.*side, transpose_a, b.*side, transpose_b, {(c.*side).view(), accumulate}};
    });
  });
}

/// Whether cuDNN takes a row of `in` cells to one of `out` through three taps. Each answer is cached by shape.
bool cudnn_takes(Index in, Index out, Index offset = 0) {
  const Tensor x = Tensor::empty({.w = in + offset}, Device::cuda()).alias({.w = in}, offset);
  const Tensor w = x.sibling({.w = 3});
  const Tensor y = x.sibling({.w = out});
  const conv::Forward args{.x = x, .w = w, .y = y};
  return row_of<conv::Forward>("cudnn").supports(&args);
}

TEST(Cudnn, DeclinesWhatItCannotExpress) {
  const ScopedSettings scope({.engines = Engines::all});
  EXPECT_TRUE(cudnn_takes(100, 98));
  EXPECT_FALSE(cudnn_takes(100, 97)) << "the padding after would be negative";
  EXPECT_TRUE(cudnn_takes(100, 98, 4));
  EXPECT_FALSE(cudnn_takes(100, 98, 2)) << "x is not aligned to 16 bytes";
}

TEST(Cudnn, AsksTheFallbackHeuristicsAndThenGivesUp) {
  const ScopedSettings fallback({.engines = Engines::fallback});
  EXPECT_TRUE(cudnn_takes(200, 198));
  const ScopedSettings none({.engines = Engines::none});
  EXPECT_FALSE(cudnn_takes(300, 298));
}

class CudnnPlan : public testing::Test {
 public:
  static cudnnHandle_t make_handle() {
    cudnnHandle_t handle = nullptr;
    cudnn::check(cudnnCreate(&handle), "cudnnCreate");
    return handle;
  }

  ScopedSettings scope{{.engines = Engines::all}};
  Tensor x = Tensor::zeros({.w = 8, .c = 2}, Device::cuda());
  Tensor w = x.sibling({.w = 3, .c = 2});
  Tensor y = x.sibling({.w = 6});
  cudnn::Problem problem{.x = x.shape(), .w = w.shape(), .y = y.shape()};
  std::unique_ptr<cudnnContext, decltype(&cudnnDestroy)> handle{make_handle(), cudnnDestroy};
};

TEST_F(CudnnPlan, IsCheckedByTheRealLibrary) {
  problem.y.c = 5;
  EXPECT_THAT(test::error_of<Error>([&] { cudnn::make_plans(handle.get(), problem, 1); }),
              testing::AllOf(HasSubstr("cudnnBackendFinalize"), HasSubstr("CUDNN_STATUS_BAD_PARAM")));
}

TEST_F(CudnnPlan, ComesFromEachSuitableEngineInTurn) {
  problem.window.tf32 = true;
  std::vector<std::int64_t> engines;
  for (const cudnn::Plan& plan : cudnn::make_plans(handle.get(), problem, 6)) engines.push_back(plan.engine);
  EXPECT_THAT(engines, testing::ElementsAre(10, 11, 12, 11));
}

TEST_F(CudnnPlan, IsRefusedWithOneWarningWhereAnOldLibraryMayBeWrong) {
  const ScopedSettings old({.engines = Engines::old});
  problem.dtype = DType::bfloat16;
  testing::internal::CaptureStderr();
  EXPECT_EQ(cudnn::make_plans(handle.get(), problem, 1).size(), 1);
  problem.x.d = problem.y.d = 2;
  EXPECT_EQ(cudnn::make_plans(handle.get(), problem, 1).size(), 0);
  EXPECT_EQ(cudnn::make_plans(handle.get(), problem, 6).size(), 0);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("Warning: cuDNN 9.8 is not used for bf16 convolutions of volumes[^\n]*\n"));
}

TEST_F(CudnnPlan, NeedsItsWorkspaceAndDeviceMemory) {
  const cudnn::Plan plan = cudnn::make_plans(handle.get(), problem, 1).at(0);
  const Tensor workspace = x.sibling({.c = static_cast<Index>(plan.workspace_bytes / sizeof(float))});
  const auto run = [&](const Tensor& input, float* scratch) {
    cudnn::execute(handle.get(), plan, input.data(), w.data(), y.data(), scratch);
    cudaDeviceSynchronize();
  };
  EXPECT_NO_THROW(run(x, workspace.data()));
  EXPECT_THAT(test::error_of<Error>([&] { run(x, nullptr); }), HasSubstr("cudnnBackendExecute"));
  EXPECT_THAT(test::error_of<Error>([&] { run(x.to(Device::cpu()), workspace.data()); }),
              HasSubstr("cudnnBackendExecute"));
}

}  // namespace
}  // namespace whorl::emulator
