#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/core/dry_run.h>
#include <whorl/core/graph.h>
#include <whorl/core/memory/pool.h>
#include <whorl/kernels/table.h>
#include <whorl/kernels/tuning/ceilings.h>
#include <whorl/kernels/tuning/trace.h>
#include <whorl/nn/ops/fusion.h>
#include <whorl/workflows/bench/bench_kernels.h>
#include <whorl/workflows/bench/synthetic_step.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/support/json.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

namespace whorl::workflows {
namespace {

using TraceEntries = std::vector<kernels::Trace::Entry>;

/// Counts by capturing a graph, which runs nothing, so that even an emulated GPU gets through a full-sized step.
TraceEntries count_launches(SyntheticStep& step, Device device) {
  const kernels::Trace trace;
  const Graph never_launched(device, [&] { step(); });
  return trace.entries();
}

/// Returns each kernel's best time in a few steps.
TraceEntries time_launches(SyntheticStep& step) {
  TraceEntries best;
  constexpr Index rounds = 5;
  ProgressMeter meter("Timing", rounds);
  for (Index round = 0; round < rounds; ++round) {
    const kernels::Trace trace(/*timed=*/true);
    step();
    const TraceEntries entries = trace.entries();
    if (best.empty()) best = entries;
    for (std::size_t i = 0; i < best.size(); ++i) best[i].seconds = std::min(best[i].seconds, entries[i].seconds);
    meter.advance();
  }
  return best;
}

/// Runs the step again for each variant that was not chosen. Tuned kernels are left out: the tuner's log has them.
TraceEntries other_variants(SyntheticStep& step, const std::function<TraceEntries()>& trace_step) {
  std::map<std::string_view, std::set<kernels::Table*>> passed_over;
  const auto note = [&](kernels::Table& table, const kernels::Call& call) {
    if (call.signature.settings != nullptr) return;
    for (const kernels::Table::Row* row : table.candidates(call)) {
      if (row != &table.choose(call)) passed_over[row->name].insert(&table);
    }
  };
  kernels::Table::watch(note, trace_step);

  TraceEntries others;
  ProgressMeter meter("Timing other variants", std::ssize(passed_over));
  for (const auto& [variant, tables] : passed_over) {
    for (kernels::Table* table : tables) table->prefer(variant);
    {
      const DryRun dry_run;  // a variant may need other scratch memory
      step();
    }
    for (const kernels::Trace::Entry& entry : trace_step()) {
      if (entry.variant == variant && tables.contains(&kernels::Table::named(entry.kernel))) others.push_back(entry);
    }
    for (kernels::Table* table : tables) table->prefer({});
    meter.advance();
  }
  return others;
}

kernels::Trace::Entry total_of(const TraceEntries& entries) {
  kernels::Trace::Entry total{.kernel = "total"};
  for (const kernels::Trace::Entry& entry : entries) {
    total.launches += entry.launches;
    total.bytes += entry.bytes;
    total.flops += entry.flops;
    total.seconds += entry.seconds;
  }
  return total;
}

Json trace_json(const kernels::Trace::Entry& entry, bool timed) {
  Json json{{"launches", entry.launches}, {"bytes", entry.bytes}, {"flops", entry.flops}};
  if (timed) json["seconds"] = entry.seconds;
  return json;
}

Json trace_json(const TraceEntries& entries, bool timed) {
  Json rows = Json::array();
  for (const kernels::Trace::Entry& entry : entries) {
    Json row{{"kernel", entry.kernel}, {"variant", entry.variant}, {"shape", whorl::to_string(entry.shape)}};
    row.update(trace_json(entry, timed));
    rows.push_back(row);
  }
  return rows;
}

std::string kernel_row(const kernels::Trace::Entry& entry, const std::string& shape, bool timed) {
  return fmt::format(
      "{:<30}{:<13}{:<26}{:>9}{:>10.1f}{:>9.2f}{}\n", entry.kernel, entry.variant, shape, entry.launches,
      entry.bytes / 1e6, entry.flops / 1e9,
      timed ? fmt::format("{:>10.3f}{:>8.0f}", entry.seconds * 1e3, entry.bytes / entry.seconds / 1e9) : "");
}

}  // namespace

Usage usage_of(BenchKernelsOptions& options) {
  return {.groups = {options.workload.options(),
                     options.machine.options(),
                     {"Output",
                      {toggle("unfused", options.unfused, "Run each op on its own"),
                       toggle("every-variant", options.every_variant,
                              "Also run the variants that untuned kernels pass over"),
                       toggle("count-only", options.count_only, "Record a GPU's launches without running them")}}},
          .required = {"shape"}};
}

Printout bench_kernels(const Context& context, const BenchKernelsOptions& options) {
  const WorkListener listener = context.listen();
  check_options(options);
  const dist::World& world = context.world;
  require(world.size() == 1, "whorl bench kernels runs on one rank.");
  require(!options.every_variant || options.machine.variants.empty(), "{} and {} cannot be given together.",
          "every-variant"_option, "variant"_option);
  Machine machine = options.machine;
  const MachineScope scope(world, machine);
  const Device device = machine.claim(world);
  require(device.is_cuda() || !options.count_only, "{} needs a GPU, real or emulated.", "count-only"_option);
  const bool timed = !options.count_only && (!device.is_cuda() || !gpu_of(device).is_emulated());

  std::optional<nn::Unfused> apart;
  if (options.unfused) apart.emplace();
  TraceEntries entries;
  TraceEntries others;
  Pool::Usage memory;
  with_memory_advice(fmt::format("Choose a smaller {}.", "shape"_option), [&] {
    SyntheticStep step(options.workload, device, machine.chosen_precision(), {}, {.capture = false});
    const auto trace_step = [&] { return timed ? time_launches(step) : count_launches(step, device); };
    if (timed) step.fill_with_noise();
    entries = trace_step();
    memory = Pool::of(device).usage();
    if (options.every_variant) others = other_variants(step, trace_step);
  });
  const double bandwidth = timed ? kernels::memory_ceiling(device) : 0;

  Json report = trace_json(total_of(entries), timed);
  report["peak_bytes"] = memory.peak_reserved;
  report["peak_tensor_bytes"] = memory.peak_in_use;
  if (timed) report["copy_bytes_per_second"] = bandwidth;
  report["kernels"] = trace_json(entries, timed);
  if (options.every_variant) report["other_variants"] = trace_json(others, timed);

  std::string table = fmt::format("{:<30}{:<13}{:<26}{:>9}{:>10}{:>9}{}\n", "kernel", "variant", "N, D, H, W, C",
                                  "launches", "MB", "GFLOP", timed ? "        ms    GB/s" : "");
  for (const kernels::Trace::Entry& entry : entries) table += kernel_row(entry, whorl::to_string(entry.shape), timed);
  table += kernel_row(total_of(entries), "", timed);
  if (!others.empty()) table += "\nOther variants:\n";
  for (const kernels::Trace::Entry& entry : others) table += kernel_row(entry, whorl::to_string(entry.shape), timed);
  table += fmt::format(
      "\nThe pool reserves {}, of which tensors take {} at the peak. {}\n", host::format_bytes(memory.peak_reserved),
      host::format_bytes(memory.peak_in_use),
      timed ? fmt::format("A plain copy moves {:.0f} GB/s.", bandwidth / 1e9) : "Nothing was run or timed.");
  return {.text = table, .json = to_text(report)};
}

}  // namespace whorl::workflows
