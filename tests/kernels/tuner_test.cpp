#include <whorl/core/dry_run.h>
#include <whorl/kernels/arithmetic/op.h>
#include <whorl/kernels/tuning/tuner.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>
#include <whorl/whorl.h>

#include <cstdlib>

namespace whorl::kernels {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::Not;

/// y = 2 x
struct Twice {
  static constexpr std::string_view name = "test.twice";
  View x;
  Output y;

  auto operands() { return std::tie(x, y); }
  static Settings settings() { return {}; }
  const View& subject() const { return x; }
};

void double_all_but(Index left_out, const Twice& args) {
  const Index count = args.x.size() - left_out;
  run(arithmetic::Scale{.x = args.x.flat_slice(0, count), .factor = 2, .y = {args.y.flat_slice(0, count)}});
}

class Tuning : public testing::TestWithParam<Device> {
 protected:
  Tuning() {
    Tuner::instance().forget();
    Tuner::instance().set_enabled(true);
  }
  ~Tuning() override { Tuner::instance().set_enabled(false); }

  void add(const char* name, int preference, Role role, void (*work)(const Twice&)) {
    Table::Row& row = table.add(name, Target::cuda, preference);
    row.role = role;
    row.run = [work](const void* args, const Context&) { work(*static_cast<const Twice*>(args)); };
    row.scratch_bytes = [](const void*) { return 0; };
    row.supports = [](const void*) { return true; };
  }

  /// Returns what the tuner printed.
  static std::string dry_run(const std::function<void()>& work) {
    testing::internal::CaptureStderr();
    const DryRun dry_run;
    work();
    return testing::internal::GetCapturedStderr();
  }

  Table table{Twice::name};
};
INSTANTIATE_TEST_SUITE_P(, Tuning, testing::ValuesIn(test::gpus()));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Tuning);

TEST_P(Tuning, ReportsAndDropsWhatDisagreesAndLeavesTheCallersTensorsAlone) {
  add("simple", 0, Role::baseline, [](const Twice& args) { double_all_but(0, args); });
  add("short", 2, Role::ordinary, [](const Twice& args) { double_all_but(1, args); });
  add("greedy", 1, Role::ordinary, [](const Twice&) { throw OutOfMemory("no room"); });
  add("broken", 1, Role::ordinary, [](const Twice&) { throw Error("no luck"); });
  const Tensor x = Tensor::empty({.h = 20000, .w = 2}, GetParam(), DType::bfloat16);
  const Tensor y = x.sibling(x.shape());
  nn::fill(x, 3);
  nn::fill(y, 5);
  const Twice args{.x = x, .y = y};
  const auto call = [&] { table.run({&args, x, signature_of<Twice>()}); };

  const Index trials = Tuner::instance().trials();
  const test::TemporaryFolder folder;
  setenv("WHORL_TUNE_LOG", std::string(folder / "log").c_str(), 1);
  const std::string report = dry_run(call);
  unsetenv("WHORL_TUNE_LOG");
  EXPECT_THAT(test::read_file(folder / "log"),
              testing::MatchesRegex("test.twice [^\t]*20000[^\t]*\tsimple\t[0-9.e-]+\n"
                                    "[^\t]*\tshort\tit differs [^\t]*\tgreedy\tits workspace does not fit\n"
                                    "[^\t]*\tbroken\tit failed .no luck.\n"));
  EXPECT_THAT(report, HasSubstr("variant short is not used, since it differs"));
  EXPECT_THAT(report, HasSubstr("variant broken is not used, since it failed (no luck)"));
  EXPECT_THAT(y.values(), Each(5));
  call();
  EXPECT_THAT(y.values(), Each(6));
  EXPECT_EQ(dry_run(call), "");
  EXPECT_EQ(Tuner::instance().trials(), trials + 1);
}

TEST_P(Tuning, FindsNoFaultInTheRealVariants) {
  std::vector precisions{nn::Precision::fp32, nn::Precision::tf32, nn::Precision::bf16};
  if (!gpu_of(GetParam()).has_bfloat16()) precisions.resize(1);
  for (const nn::Precision precision : precisions) {
    struct Block : nn::Module {
      nn::Conv& first = add_part("first", nn::Conv(3, 8, {.stride = cube(2, 2)}));
      nn::BatchNorm& norm = add_part("norm", nn::BatchNorm(8));
      nn::Conv& second = add_part("second", nn::Conv(8, 3));
      Tensor forward(const Tensor& x) override {
        return second.between({.norm = norm.step(), .slope = 0.2F}, first.between({}, x, {.measure = true})).values;
      }
    } block;
    block.initialize(GetParam(), {.precision = precision});
    const Tensor x = Tensor::zeros({2, 1, 9, 8, 3}, GetParam());
    EXPECT_EQ(dry_run([&] { backward(nn::sum(block(x))); }), "");
  }
  EXPECT_THAT(Tuner::instance().choices_in_use(), Each(testing::Pair(HasSubstr(find_gpus().libraries), Not(""))));
  EXPECT_GE(Tuner::instance().choices_in_use().size(), precisions.size() * 5);
}

}  // namespace
}  // namespace whorl::kernels
