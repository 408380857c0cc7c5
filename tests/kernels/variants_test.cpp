// Every variant of every kernel, on the table of cases.
#include <hwy/targets.h>
#include <whorl/core/host.h>
#include <whorl/tests/kernels/check.h>
#include <whorl/tests/kernels/variants.h>
#include <whorl/tests/support/devices.h>

namespace whorl::test {
namespace {

using kernels::Table;
using kernels::Target;

constexpr int fewest_cases = 7;

const std::vector<Expectation>& expectations() {
  static const std::vector<Expectation> all = [] {
    const std::vector<Case> cases = all_cases();
    return std::vector<Expectation>(cases.begin(), cases.end());
  }();
  return all;
}

/// Counts the cases in which each row of a target ran.
class Coverage {
 public:
  explicit Coverage(Target target) {
    for (const Table* table : Table::all()) {
      const std::size_t before = counts_.size();
      for (const Table::Row& row : table->rows()) {
        if (row.target == target) counts_.push_back({table, &row, row.calls});
      }
      EXPECT_GT(counts_.size(), before) << table->name() << " has no variant for this target";
    }
  }

  void after_case() {
    for (Count& count : counts_)
      count.cases += std::exchange(count.calls, count.row->calls) != count.row->calls ? 1 : 0;
  }

  void expect_enough() const {
    for (const Count& count : counts_) {
      EXPECT_GE(count.cases, fewest_cases) << count.table->name() << " " << count.row->name << " ran too few cases";
    }
  }

 private:
  struct Count {
    const Table* table;
    const Table::Row* row;
    Index calls;
    int cases = 0;
  };
  std::vector<Count> counts_;
};

void check_variants(Target target, Device device) {
  const std::vector<Expectation>& all = expectations();
  Coverage coverage(target);
  with_each_variant(target, [&](const std::string& variant) {
    for (const Expectation& expectation : all) {
      EXPECT_TRUE(expectation.is_met(device, target == Target::reference ? DType::float64 : DType::float32))
          << expectation.name() << ", preferring " << variant;
      coverage.after_case();
    }
  });
  coverage.expect_enough();
}

TEST(Variants, TheReferenceHasTheSlopesOfFiniteDifferences) { check_variants(Target::reference, Device::cpu()); }

TEST(Variants, AgreeWithTheReferenceOnEveryDevice) {
  for (const Device device : devices()) {
    SCOPED_TRACE(to_string(device));
    check_variants(target_of(device), device);
  }
}

TEST(Variants, AgreeWithTheReferenceOnEveryInstructionSetAndThreadCount) {
  const int usual_threads = host::threads();
  int threads = 0;
  for (const auto instruction_set : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(instruction_set));
    hwy::SetSupportedTargetsForTest(instruction_set);
    host::set_threads(threads++ % 2 == 0 ? 3 : 1);
    check_variants(Target::cpu, Device::cpu());
  }
  hwy::SetSupportedTargetsForTest(0);
  host::set_threads(usual_threads);
}

}  // namespace
}  // namespace whorl::test
