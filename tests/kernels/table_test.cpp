// How a variant is chosen, and that the checks catch a wrong one.
#include <whorl/kernels/table.h>
#include <whorl/kernels/tuning/trace.h>
#include <whorl/tests/kernels/check.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/whorl.h>

#include <cmath>

namespace whorl::test {
namespace {

using kernels::Table;
using kernels::Target;
using testing::HasSubstr;

TEST(Table, RunsTheHighestPreferenceThatSupportsTheCall) {
  Table table("toy");
  std::string ran;
  const auto add = [&](const char* name, Target target, int preference, bool supports) -> Table::Row& {
    Table::Row& row = table.add(name, target, preference);
    row.run = [&ran, name](const void*, const kernels::Context&) { ran = name; };
    row.scratch_bytes = [](const void*) { return 0; };
    row.supports = [supports](const void*) { return supports; };
    return row;
  };
  const Tensor subject = Tensor::empty({});
  const auto chosen = [&](const char* preferred) {
    table.prefer(preferred);
    table.run({.args = nullptr, .subject = subject});
    return ran;
  };
  add("on the GPU", Target::cuda, 9, true);
  add("reference", Target::reference, 9, true);
  EXPECT_THAT(error_of<Error>([&] { chosen(""); }), HasSubstr("toy has no kernel"));

  add("plain", Target::cpu, 0, true);
  add("fast", Target::cpu, 1, true);
  add("picky", Target::cpu, 2, false);
  EXPECT_EQ(chosen(""), "fast");
  EXPECT_EQ(chosen("plain"), "plain");
  EXPECT_EQ(chosen("picky"), "fast");

  add("not worth it", Target::cpu, 3, true).pays = [](const void*) { return false; };
  EXPECT_EQ(chosen(""), "fast");
  EXPECT_EQ(chosen("not worth it"), "not worth it");
}

TEST(Table, ARefusedPreferenceChangesNothing) {
  nn::Conv conv(2, 2);
  conv.initialize(Device::cpu());
  const auto last_kernel = [&] {
    const kernels::Trace trace;
    conv(Tensor::zeros({.h = 4, .w = 4, .c = 2}));
    return trace.entries().back().kernel;
  };
  const std::string before = last_kernel();
  EXPECT_THAT(error_of([] { kernels::prefer("conv", "unknown"); }), HasSubstr("has no variant 'unknown'"));
  EXPECT_EQ(last_kernel(), before);
}

TEST(Trace, GoesOnAfterAKernelThatFails) {
  const Tensor x = Tensor::zeros({});
  const kernels::Trace trace(/*timed=*/true);
  const kernels::Call call{.args = nullptr, .subject = x};
  EXPECT_THROW(kernels::Trace::observe("toy", "faulty", call, [] { throw Error("It failed."); }), Error);
  nn::scale(x, 2);
  ASSERT_EQ(trace.entries().size(), 1U);
  EXPECT_EQ(trace.entries().front().kernel, "arithmetic.scale");
}

TEST(Checks, NanIsCloseToNothing) {
  EXPECT_TRUE(all_close(Values{1, 2}, Values{1, 2}, 0));
  EXPECT_FALSE(all_close(Values{1, NAN}, Values{1, 2}, 1e9));
  EXPECT_FALSE(all_close(Values{1, 2}, Values{1, NAN}, 1e9));
  EXPECT_FALSE(all_close(Values{NAN}, Values{NAN}, 1e9));
}

TEST(Checks, CatchAnOutputThatIsNotWritten) {
  const Expectation lazy({"lazy",
                          {{.c = 5}},
                          [](const Tensors& in) {
                            return in[0].dtype() == DType::float64 ? nn::scale(in[0], 0) : in[0].sibling(in[0].shape());
                          },
                          false});
  for (const Device device : devices()) EXPECT_FALSE(lazy.is_met(device));
}

TEST(Checks, CatchAGradientThatIsWrongInTheReferenceToo) {
  const Expectation wrong(
      {"x * x", {{.c = 5}}, [](const Tensors& in) { return nn::multiply(in[0], in[0].detached()); }});
  EXPECT_THAT(wrong.is_met(Device::cpu()).message(), HasSubstr("finite differences"));
}

TEST(Kernels, PassNanOnInsteadOfHidingIt) {
  for (const Device device : devices()) {
    const Tensor x = Tensor::from_values({.w = 2}, std::vector<float>{NAN, 1}, device);
    for (const Tensor& y : {nn::relu(x), nn::leaky_relu(x), nn::silu(x), nn::tanh(x), nn::sigmoid(x),
                            nn::max_pool(x, {1, 1, 2}), nn::huber(x, nn::scale(x, 0))}) {
      EXPECT_TRUE(std::isnan(y.values()[0])) << to_string(device);
    }
  }
}

}  // namespace
}  // namespace whorl::test
