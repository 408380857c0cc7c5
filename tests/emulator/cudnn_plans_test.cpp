// Has the real cuDNN plan every convolution of the built-in models, for the GPU that WHORL_EMULATOR_MODEL names.
#include <whorl/core/check.h>
#include <whorl/core/dry_run.h>
#include <whorl/core/memory/pool.h>
#include <whorl/emulator/control.h>
#include <whorl/kernels/conv/cudnn_plan.h>
#include <whorl/nn/models/layer.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/whorl.h>

#include <set>

namespace whorl::emulator {
namespace {

namespace cudnn = kernels::cudnn;
using kernels::Table;
using testing::IsEmpty;

class RealCudnn : public testing::Test {
 protected:
  void SetUp() override {
    if (CUDNN_VERSION < 91500) GTEST_SKIP() << "Whorl passes this cuDNN over for some convolutions";
  }

 private:
  ScopedSettings scope_{{.engines = Engines::real}};
};

/// Every model, with and without periodic edges, in each number of dimensions that it takes.
std::vector<nn::Architecture> built_in_models(const Shape& batch, int dimensions) {
  std::vector<nn::Architecture> all;
  const auto add = [&](const nn::Architecture& architecture) {
    if (std::ranges::count(all, architecture) == 0) all.push_back(architecture);
  };
  for (const io::AxisSet& periodic : {io::AxisSet{}, io::AxisSet{dimensions == 3, true, true}}) {
    const auto unet = nn::unet_layers({}, nn::usual_unet_width, nn::usual_unet_depth);
    add(nn::design_stack(unet, {}, dimensions, batch, periodic));
    for (const std::string& name : nn::autoencoder_names()) {
      try {
        add(nn::design_autoencoder(name, dimensions, batch, {.periodic = periodic}));
      } catch (const InputError&) {
        continue;  // a preset is for planes or for volumes
      }
    }
  }
  return all;
}

std::vector<nn::Precision> precisions() {
  if (!gpu_of(Device::cuda()).has_bfloat16()) return {nn::Precision::fp32};
  return {nn::Precision::fp32, nn::Precision::tf32, nn::Precision::bf16};
}

struct Census {
  /// Follows a fused or padded call through its composite variant, which is how the call reaches cuDNN.
  void see(Table& table, const kernels::Call& call) {
    const std::vector<Table::Row*> rows = table.candidates(call);
    const auto composite = std::ranges::find(rows, kernels::Role::composite, &Table::Row::role);
    if (std::ranges::count(rows, "cudnn", &Table::Row::name) > 0) {
      ++planned;
    } else if (composite != rows.end()) {
      table.run(**composite, call);
    } else if (std::ranges::count(table.rows(), "cudnn", &Table::Row::name) > 0) {
      std::string text = fmt::format("{} in {} of", table.name(), name_of(call.subject.dtype));
      for (const View& operand : call.signature.operands(call.args)) text += " " + to_string(operand.shape);
      refused.insert(text);
    }
  }

  int planned = 0;
  std::set<std::string> refused;
};

Census census_of(const nn::Architecture& architecture, const Shape& batch, nn::Precision precision) {
  const Device gpu = Device::cuda();
  const std::unique_ptr<nn::Network> model = nn::Network::create(architecture);
  model->initialize(gpu, {.precision = precision});
  const Tensor x = Tensor::empty(batch, gpu);
  Census census;
  const DryRun dry_run;
  Table::watch([&](Table& table, const kernels::Call& call) { census.see(table, call); },
               [&] { backward(nn::sum((*model)(x))); });
  return census;
}

TEST_F(RealCudnn, PlansEveryConvolutionOfTheBuiltInModels) {
  std::set<std::string> models;
  for (const Shape& batch : {Shape{2, 1, 62, 96, 3}, Shape{2, 16, 24, 32, 3}}) {
    for (const nn::Architecture& architecture : built_in_models(batch, batch.d > 1 ? 3 : 2)) {
      for (const nn::Precision precision : precisions()) {
        const Census census = census_of(architecture, batch, precision);
        EXPECT_GE(census.planned, 3) << architecture.model;
        EXPECT_THAT(census.refused, IsEmpty()) << architecture.model << " on " << to_string(batch);
      }
      models.insert(architecture.model);
      Pool::of(Device::cuda()).trim();
    }
  }
  EXPECT_EQ(models.size(), nn::autoencoder_names().size() + 1);
}

std::vector<std::int64_t> engines_for(const cudnn::Problem& problem, std::size_t count) {
  cudnnHandle_t handle = nullptr;
  cudnn::check(cudnnCreate(&handle), "cudnnCreate");
  std::vector<std::int64_t> engines;
  for (const cudnn::Plan& plan : cudnn::make_plans(handle, problem, count)) engines.push_back(plan.engine);
  cudnnDestroy(handle);
  return engines;
}

TEST_F(RealCudnn, GivesTheTunerEachEngineBeforeAnyTwice) {
  const cudnn::Problem wide{.window = {.padding = {1, 1, 1}},
                            .x = {8, 48, 48, 48, 32},
                            .w = {64, 3, 3, 3, 32},
                            .y = {8, 48, 48, 48, 64},
                            .dtype = gpu_model() == Model::h100 ? DType::bfloat16 : DType::float32};
  const std::vector<std::int64_t> six = engines_for(wide, 6);
  const std::vector<std::int64_t> all = engines_for(wide, 1000);
  const std::size_t distinct = std::set(all.begin(), all.end()).size();
  EXPECT_GE(distinct, 2);
  EXPECT_EQ(std::set(six.begin(), six.end()).size(), std::min<std::size_t>(distinct, 6));
}

// For this, the heuristics' first list has no engine in strict float32 but the generic one.
TEST_F(RealCudnn, OffersAnUntunedCallABetterEngineThanTheGenericOne) {
  const cudnn::Problem transposed{.direction = cudnn::Direction::backward_data,
                                  .window = {.stride = {4, 4, 4}, .padding = {2, 2, 2}},
                                  .x = {8, 96, 96, 96, 3},
                                  .w = {32, 8, 8, 8, 3},
                                  .y = {8, 24, 24, 24, 32}};
  EXPECT_THAT(engines_for(transposed, 1), testing::ElementsAre(testing::Ne(cudnn::generic_engine)));
}

// One of aeflow's layers, for which cuDNN has no other engine in strict float32, since its padding is uneven.
TEST_F(RealCudnn, LeavesTheGenericEngineToTheTuner) {
  const Tensor dx = Tensor::empty({1, 16, 16, 16, 4}, Device::cuda());
  const Tensor w = dx.sibling({4, 5, 5, 5, 4});
  const Tensor dy = dx.sibling({1, 8, 8, 8, 4});
  const kernels::conv::BackwardData args{
      .window = {.stride = {2, 2, 2}, .padding = {1, 1, 1}}, .dy = dy, .w = w, .dx = {dx}};
  const kernels::Call call{&args, dy, kernels::signature_of<kernels::conv::BackwardData>()};
  Table& table = Table::named(kernels::conv::BackwardData::name);
  EXPECT_EQ(std::ranges::count(table.candidates(call), "cudnn", &Table::Row::name), 1);
  EXPECT_THAT(table.choose(call).name, testing::Not(testing::StartsWith("cudnn")));
}

}  // namespace
}  // namespace whorl::emulator
