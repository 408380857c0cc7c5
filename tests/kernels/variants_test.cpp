// Every variant of every kernel, on the table of cases.
#include <hwy/targets.h>
#include <whorl/core/backend/host.h>
#include <whorl/kernels/tuning/tuner.h>
#include <whorl/tests/kernels/check.h>
#include <whorl/tests/kernels/variant_calls.h>
#include <whorl/tests/kernels/variants.h>
#include <whorl/tests/support/devices.h>

#include <map>

namespace whorl::test {
namespace {

using kernels::Table;
using kernels::Target;

constexpr int fewest_cases = 7;

std::vector<Expectation> expectations_in(DType dtype) {
  std::vector<Expectation> all;
  for (const Case& row : all_cases()) {
    if (dtype != DType::bfloat16 || row.fields > 0) all.emplace_back(row, dtype);
  }
  return all;
}

const std::vector<Expectation>& float_expectations() {
  static const std::vector<Expectation> all = expectations_in(DType::float32);
  return all;
}

/// Counts the cases in which each variant of a target ran.
class Coverage {
 public:
  explicit Coverage(Target target) : calls_(target) {
    for (const Table* table : Table::all()) {
      if (!VariantCalls::has_cases(*table)) continue;
      std::set<Target> targets;
      for (const Table::Row& row : table->rows()) targets.insert(row.target);
      // The reference of a fused kernel is the ops that it replaces.
      const bool is_fused = table->name().starts_with("fused.") || table->name() == "loss.with_gradient";
      EXPECT_TRUE(targets.contains(target) || targets == std::set{Target::cuda} ||
                  (is_fused && target == Target::reference))
          << table->name() << " lacks a variant";
    }
  }

  void after_case() {
    for (const std::string& name : calls_.take()) ++cases_[name];
  }

  void expect_enough() {
    for (const std::string& name : calls_.names())
      EXPECT_GE(cases_[name], fewest_cases) << name << " ran too few cases";
  }

 private:
  VariantCalls calls_;
  std::map<std::string, int> cases_;
};

void check(const std::vector<Expectation>& all, Device device, DType dtype, Coverage& coverage) {
  for (const Expectation& expectation : all) {
    with_each_variant(dtype == DType::float64 ? Target::reference : target_of(device), [&](const std::string& variant) {
      const testing::AssertionResult met = expectation.is_met(device, dtype);
      EXPECT_TRUE(met) << expectation.name() << " in " << name_of(dtype) << ", preferring '" << variant << "'";
    });
    coverage.after_case();
  }
}

TEST(CpuVariants, TheReferenceHasTheSlopesOfFiniteDifferences) {
  Coverage coverage(Target::reference);
  check(float_expectations(), Device::cpu(), DType::float64, coverage);
  coverage.expect_enough();
}

TEST(CpuVariants, AgreeWithTheReferenceOnEveryInstructionSetAndThreadCount) {
  const int usual_threads = host::threads();
  int threads = 0;
  for (const auto instruction_set : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(instruction_set));
    hwy::SetSupportedTargetsForTest(instruction_set);
    host::set_threads(threads++ % 2 == 0 ? 3 : 1);
    Coverage coverage(Target::cpu);
    check(float_expectations(), Device::cpu(), DType::float32, coverage);
    coverage.expect_enough();
  }
  hwy::SetSupportedTargetsForTest(0);
  host::set_threads(usual_threads);
}

// A machine without a GPU has nothing to run here, and no test.
class GpuVariants : public testing::TestWithParam<Device> {};
INSTANTIATE_TEST_SUITE_P(, GpuVariants, testing::ValuesIn(gpus()));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(GpuVariants);

TEST_P(GpuVariants, AgreeWithTheReference) {
  kernels::Tuner::instance().set_enabled(false);
  Coverage coverage(Target::cuda);
  check(float_expectations(), GetParam(), DType::float32, coverage);
  if (!gpu_of(GetParam()).has_bfloat16()) return;  // some variants take nothing else
  check(expectations_in(DType::bfloat16), GetParam(), DType::bfloat16, coverage);
  coverage.expect_enough();
}

}  // namespace
}  // namespace whorl::test
