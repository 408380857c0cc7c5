#include <whorl/apps/labs/checker/values.h>
#include <whorl/apps/labs/checker/verdict.h>
#include <whorl/apps/labs/roofline/lab.h>
#include <whorl/kernels/conv/op.h>
#include <whorl/kernels/tuning/ceilings.h>
#include <whorl/kernels/tuning/trace.h>
#include <whorl/nn/losses/loss.h>
#include <whorl/nn/models/autoencoder.h>
#include <whorl/nn/ops/fusion.h>

#include <algorithm>

namespace whorl::labs::roofline {
namespace {

namespace conv = kernels::conv;

constexpr std::array<Convolution, 3> convolutions{{
    {.x = {8, 1, 64, 48, 16}, .w = {32, 1, 3, 3, 16}, .y = {8, 1, 64, 48, 32}},
    {.x = {8, 1, 64, 48, 16}, .w = {32, 1, 4, 4, 16}, .y = {8, 1, 32, 24, 32}, .dtype = DType::bfloat16},
    {.x = {4, 256, 256, 256, 32}, .w = {64, 3, 3, 3, 32}, .y = {4, 256, 256, 256, 64}, .dtype = DType::bfloat16},
}};

/// Against what Whorl's profiler counts for the same call.
template <class Args>
void compare(const Convolution& it, Cost (*cost_of)(const Convolution&), const Args& args, std::string_view hint) {
  begin_case(
      fmt::format("x {}, w {} and y {}, in {}", to_string(it.x), to_string(it.w), to_string(it.y), name_of(it.dtype)));
  const kernels::Call call{.args = &args, .signature = kernels::signature_of<Args>()};
  const Cost cost = cost_of(it);
  expect(is_close(cost.flops, call.flops()), "You count {:.0f} flops, and Whorl counts {:.0f}. {}", cost.flops,
         call.flops(),
         is_close(2 * cost.flops, call.flops()) ? "A multiplication and its addition are two."
                                                : "Each weight is used once for each cell of y.");
  expect(is_close(cost.bytes, call.bytes()), "You count {:.0f} bytes, and Whorl counts {:.0f}. {}", cost.bytes,
         call.bytes(), hint);
}

const Check forward("forward-cost", [] {
  for (const Convolution& it : convolutions) {
    const conv::Forward args{
        .x = described(it.x, it.dtype), .w = described(it.w, it.dtype), .y = {described(it.y, it.dtype)}};
    compare(it, forward_cost, args, "Each operand moves once, however often it is used.");
  }
});

const Check weight_gradient("gradient-cost", [] {
  for (const Convolution& it : convolutions) {
    const conv::BackwardWeights args{
        .x = described(it.x, it.dtype), .dy = described(it.y, it.dtype), .dw = {described(it.w), /*accumulate=*/true}};
    compare(it, weight_gradient_cost, args, "What is added to is both read and written, here in float32.");
  }
});

constexpr Roof toy_roof{.bytes_per_second = 100, .flops_per_second = 1000};

const Check floor("floor", [] {
  for (const auto& [cost, expected] : {std::pair{Cost{300, 0}, 3.0}, {{300, 1000}, 3.0}, {{300, 8000}, 8.0}}) {
    begin_case(fmt::format("{} bytes and {} flops, at 100 bytes and 1000 flops a second", cost.bytes, cost.flops));
    const double found = floor_seconds(cost, toy_roof);
    expect(is_close(found, expected),
           "Your floor is {} s, but it is {} s. Moving and computing overlap, so only the slower counts.", found,
           expected);
  }
});

void check_profile(const std::vector<Interval>& profile, const std::map<std::string, double>& expected) {
  std::string listing;
  for (const auto& [name, track, start, end] : profile)
    listing += fmt::format("{}{} {}-{} on track {}", listing.empty() ? "" : ", ", name, start, end, track);
  begin_case(listing);
  std::map<std::string, double> found = self_seconds(profile);
  for (const auto& [name, seconds] : expected)
    expect(is_close(found[name], seconds), "'{}' has {} s to itself, but you give it {}.", name, seconds, found[name]);
}

const Check nesting("self-time", [] {
  check_profile({{"step", 0, 0, 10}, {"conv", 0, 1, 4}}, {{"step", 7}, {"conv", 3}});
  check_profile({{"conv", 0, 2, 4}, {"conv", 0, 5, 6}, {"layer", 0, 1, 7}, {"step", 0, 0, 10}},
                {{"step", 4}, {"layer", 3}, {"conv", 3}});
});

const Check tracks("tracks", [] {
  check_profile({{"conv", 0, 0, 3}, {"step", 0, 0, 8}, {"norm", 0, 3, 4}, {"step", 0, 8, 9}},
                {{"step", 5}, {"conv", 3}, {"norm", 1}});
  check_profile({{"step", 0, 0, 10}, {"read", 1, 2, 5}, {"conv", 0, 3, 4}, {"read", 1, 8, 12}},
                {{"step", 9}, {"read", 7}, {"conv", 1}});
});

/// Each speed-up is found by playing the step again, with that kernel at its floor.
std::vector<Prospect> check_prospects(const std::vector<Timing>& step, const Roof& roof) {
  const auto seconds_with_ideal = [&](const std::string& name) {
    double total = 0;
    for (const auto& [kernel, cost, seconds] : step) {
      const double floor = std::max(cost.bytes / roof.bytes_per_second, cost.flops / roof.flops_per_second);
      total += kernel == name ? std::min(seconds, floor) : seconds;
    }
    return total;
  };
  std::vector<Prospect> found = prospects(step, roof);
  for (const Timing& call : step) {
    const auto times = std::ranges::count(found, call.name, &Prospect::name);
    expect(times == 1, "'{}' is in your list {} times, not once.", call.name, times);
  }
  for (const auto& [name, speedup] : found) {
    const double expected = seconds_with_ideal("") / seconds_with_ideal(name);
    expect(is_close(speedup, expected), "With '{}' at the roof the step is {:.4g} times as fast, but you say {:.4g}.",
           name, expected, speedup);
  }
  expect(std::ranges::is_sorted(found, std::greater(), &Prospect::speedup), "The most promising must come first.");
  return found;
}

const Check gains("prospects", [] {
  begin_case("conv takes 10 s with a floor of 9; norm takes 3 and 2 s, with floors of 1");
  check_prospects({{"norm", {100, 0}, 3}, {"conv", {100, 9000}, 10}, {"norm", {100, 0}, 2}}, toy_roof);
  begin_case("add takes 1 s with a floor of 4, since its data is in the cache, and then 3 s with a floor of 2");
  check_prospects({{"add", {400, 0}, 1}, {"add", {200, 0}, 3}}, toy_roof);
});

std::vector<Timing> time_a_step() {
  const Tensor x = noise({.n = 4, .h = 96, .w = 96, .c = 3}, 1);
  const auto model = nn::Autoencoder::create(nn::design_autoencoder("ai4hpc", 2, x.shape()));
  const nn::Parameters parameters = model->initialize(Device::cpu());
  const nn::Unfused apart;
  backward(nn::mse((*model)(x), x));  // the first step also pays for its memory
  const kernels::Trace trace(/*timed=*/true);
  backward(nn::mse((*model)(x), x));
  std::vector<Timing> step;
  for (const kernels::Trace::Entry& entry : trace.entries())
    step.push_back({.name = entry.kernel, .cost = {entry.bytes, entry.flops}, .seconds = entry.seconds});
  return step;
}

const Check real_step("real-step", [] {
  begin_case("an unfused step of the ai4hpc model, timed on one core of this machine");
  const std::vector<Timing> step = time_a_step();
  const Roof roof{.bytes_per_second = kernels::memory_ceiling(Device::cpu(), Index{1} << 24),
                  .flops_per_second = kernels::arithmetic_ceiling(Device::cpu(), DType::float32, 64)};
  std::vector<Prospect> best = check_prospects(step, roof);
  best.resize(5);
  std::string text = fmt::format("One core here moves {:.1f} GB/s and does {:.0f} GFLOP/s. Your five best prospects:",
                                 roof.bytes_per_second / 1e9, roof.flops_per_second / 1e9);
  for (const auto& [name, speedup] : best) text += fmt::format("\n  {:<24}{:.3f}", name, speedup);
  note(text);
});

}  // namespace
}  // namespace whorl::labs::roofline
