#include <whorl/apps/labs/checker/kernel_case.h>
#include <whorl/apps/labs/checker/values.h>
#include <whorl/apps/labs/checker/verdict.h>
#include <whorl/kernels/fused/op.h>
#include <whorl/kernels/norm/op.h>

namespace whorl::labs {
namespace {

using namespace kernels;

constexpr std::string_view row = "lab";

std::string describe(const Shape& x) { return fmt::format("x of {} cells and {} channels", x.cells(), x.c); }

KernelCase moments(const Shape& x) {
  const norm::Layout layout{.channels = x.c, .groups = x.c};
  const norm::Moments args{.layout = layout, .x = described(x), .sums = {described(layout.sums(), DType::float64)}};
  KernelCase trial(describe(x), args, {"x", "sums"});
  trial.mean = 0.5;
  trial.tolerance = 1e-5;
  trial.hint = "The sums of x come first, then those of its squares, then the number of cells.";
  return trial;
}

KernelCase prepare(const Shape& x, bool with_norm, float slope) {
  fused::Prepare args{.stage = {.x = described(x), .slope = slope}, .y = described(x)};
  if (with_norm) {
    args.stage.statistics = described({.w = 2, .c = x.c});
    args.stage.weight = args.stage.bias = described({.c = x.c});
  }
  return {fmt::format("{}, {} a norm, slope {}", describe(x), with_norm ? "with" : "without", slope),
          args,
          {"x", "statistics", "weight", "bias", "y"}};
}

/// Runs a case whose time would go into reading x.
Conduct check_reading(const KernelCase& trial) {
  Conduct conduct = check_row(row, trial, /*follow_warps=*/true);
  const Traffic& x = conduct.traffic.at("x");
  const auto share = [&](Index bytes) {
    return static_cast<double>(bytes) / static_cast<double>(trial.operands.front().bytes());
  };
  expect(share(x.bytes_read) < 1.1, "The values are right, but x is read {:.1f} times. Once is enough.",
         share(x.bytes_read));
  expect(share(x.most_bytes_by_one_thread) <= 1.0 / 512,
         "The values are right, but one thread reads {:.2g}% of x, so most of a GPU would stand idle. Spread it over "
         "at least 512 threads.",
         100 * share(x.most_bytes_by_one_thread));
  const double fetched = share(32 * x.sectors_read);
  expect(fetched <= 1.5,
         "The values are right, but the loads are not coalesced: the warps fetch {:.1f} times the bytes of x, in "
         "sectors of 32. Let neighbouring threads read neighbouring values.",
         fetched);
  note(fmt::format("The warps fetch {:.2f} times the bytes of x.", fetched));
  return conduct;
}

const Check one_channel("one-channel", [] {
  for (const Index cells : {1024, 1, 777, 20011}) check_row(row, moments({.w = cells}));
});

const Check channels("channels", [] {
  for (const Index count : {2, 3, 16, 70, 256}) check_row(row, moments({.n = 2, .h = 7, .w = 13, .c = count}));
});

const Check precision("precision", [] {
  KernelCase trial = moments({.n = 2, .h = 32, .w = 32, .c = 3});
  trial.description += ", with values near 1000";
  trial.mean = 1000;
  trial.tolerance = 1e-10;
  trial.hint = "The variance is a small difference of these large sums, so square and add in double.";
  check_row(row, trial);
});

const Check coalesced("coalesced", [] { check_reading(moments({.n = 2, .h = 32, .w = 32, .c = 16})); });

const Check norm_values("norm", [] {
  check_row(row, prepare({.h = 4, .w = 4, .c = 4}, true, 1));
  check_row(row, prepare({.n = 3, .d = 3, .h = 11, .w = 17, .c = 5}, true, 0.2F));
  check_row(row, prepare({.n = 2, .h = 5, .w = 3, .c = 300}, true, 0));
  check_row(row, prepare({.h = 9, .w = 7, .c = 3}, false, 0.2F));
});

const Check one_pass("one-pass", [] {
  const KernelCase trial = prepare({.n = 2, .h = 32, .w = 32, .c = 16}, true, 0.2F);
  const Conduct conduct = check_reading(trial);
  const double passes =
      static_cast<double>(conduct.traffic.at("y").bytes_written + conduct.traffic.at("scratch").bytes_written) /
      static_cast<double>(trial.operands.back().bytes());
  expect(passes < 1.1, "The values are right, but {:.1f} fields are written. Keep the norm's result in a register.",
         passes);
});

/// Far larger than a GPU's cache.
Shape timed_shape() { return is_dry_run() ? Shape{.h = 8, .w = 8, .c = 32} : Shape{16, 1, 384, 384, 32}; }

const Check moments_speed("moments-speed", [] { time_row(row, moments(timed_shape())); });
const Check norm_speed("norm-speed", [] { time_row(row, prepare(timed_shape(), true, 0.2F)); });

}  // namespace
}  // namespace whorl::labs
