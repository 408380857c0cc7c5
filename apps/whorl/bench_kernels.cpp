#include <whorl/apps/whorl/commands.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/core/dry_run.h>
#include <whorl/core/graph.h>
#include <whorl/core/memory/pool.h>
#include <whorl/kernels/table.h>
#include <whorl/kernels/tuning/ceilings.h>
#include <whorl/kernels/tuning/trace.h>
#include <whorl/nn/ops/fusion.h>
#include <whorl/workflows/bench/synthetic_step.h>
#include <whorl/workflows/support/output.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

namespace whorl::app {
namespace {

using kernels::Table;
using kernels::Trace;
using Entries = std::vector<Trace::Entry>;

/// A capture records each launch without running it, so even an emulated GPU gets through a full-sized step.
Entries count(SyntheticStep& step, Device device) {
  const Trace trace;
  const Graph never_launched(device, [&] { step(); });
  return trace.entries();
}

/// Each kernel's best time in a few steps.
Entries measure(SyntheticStep& step) {
  Entries best;
  for (int round = 0; round < 5; ++round) {
    const Trace trace(/*timed=*/true);
    step();
    const Entries entries = trace.entries();
    if (best.empty()) best = entries;
    for (std::size_t i = 0; i < best.size(); ++i) best[i].seconds = std::min(best[i].seconds, entries[i].seconds);
  }
  return best;
}

/// Runs the step again for each variant that it passes over. Kernels with settings are left to the tuner's log.
Entries other_variants(SyntheticStep& step, const std::function<Entries()>& trace_step) {
  std::map<std::string_view, std::set<Table*>> passed_over;
  const auto note = [&](Table& table, const kernels::Call& call) {
    if (call.signature.settings != nullptr) return;
    for (const Table::Row* row : table.candidates(call)) {
      if (row != &table.choose(call)) passed_over[row->name].insert(&table);
    }
  };
  Table::watch(note, trace_step);

  Entries others;
  for (const auto& [variant, tables] : passed_over) {
    for (Table* table : tables) table->prefer(variant);
    {
      const DryRun dry_run;  // a variant may need other scratch memory
      step();
    }
    for (const Trace::Entry& entry : trace_step()) {
      if (entry.variant == variant && tables.contains(&Table::named(entry.kernel))) others.push_back(entry);
    }
    for (Table* table : tables) table->prefer({});
  }
  return others;
}

Trace::Entry total_of(const Entries& entries) {
  Trace::Entry total{.kernel = "total"};
  for (const Trace::Entry& entry : entries) {
    total.launches += entry.launches;
    total.bytes += entry.bytes;
    total.flops += entry.flops;
    total.seconds += entry.seconds;
  }
  return total;
}

Json to_json(const Trace::Entry& entry, bool timed) {
  Json json{{"launches", entry.launches}, {"bytes", entry.bytes}, {"flops", entry.flops}};
  if (timed) json["seconds"] = entry.seconds;
  return json;
}

Json to_json(const Entries& entries, bool timed) {
  Json rows = Json::array();
  for (const Trace::Entry& entry : entries) {
    Json row{{"kernel", entry.kernel}, {"variant", entry.variant}, {"shape", whorl::to_string(entry.shape)}};
    row.update(to_json(entry, timed));
    rows.push_back(row);
  }
  return rows;
}

void print_row(const Trace::Entry& entry, const std::string& shape, bool timed) {
  fmt::print("{:<30}{:<13}{:<26}{:>9}{:>10.1f}{:>9.2f}", entry.kernel, entry.variant, shape, entry.launches,
             entry.bytes / 1e6, entry.flops / 1e9);
  if (timed) fmt::print("{:>10.3f}{:>8.0f}", entry.seconds * 1e3, entry.bytes / entry.seconds / 1e9);
  fmt::print("\n");
}

}  // namespace

void bench_kernels(const Invocation& invocation) {
  Workload workload;
  Machine machine{.precision = "auto", .only_times = true};
  bool unfused = false;
  bool count_only = false;
  bool every_variant = false;
  bool json = false;
  const Usage usage{
      .groups = {workload.options(),
                 machine.options(),
                 {"Output",
                  {toggle("unfused", unfused, "Run each op on its own"),
                   toggle("every-variant", every_variant, "Also run the variants that untuned kernels pass over"),
                   toggle("count-only", count_only, "Record a GPU's launches without running them"),
                   json_option(json)}}},
      .required = {"shape"},
      .example = "whorl bench kernels --model ai4hpc --shape 89,3,248,192"};
  if (!parse(invocation, usage)) return;
  require(invocation.world.size() == 1, "whorl bench kernels runs on one rank.");
  require(!every_variant || machine.variants.empty(), "--every-variant and --variant cannot be given together.");
  const Device device = machine.claim(invocation.world);
  require(device.is_cuda() || !count_only, "--count-only needs a GPU, real or emulated.");
  const bool timed = !count_only && (!device.is_cuda() || !gpu_of(device).is_emulated());

  std::optional<nn::Unfused> apart;
  if (unfused) apart.emplace();
  Entries entries;
  Entries others;
  Pool::Usage memory;
  with_memory_advice("Choose a smaller --shape.", [&] {
    SyntheticStep step(workload, device, machine.chosen_precision(), {}, {.capture = false});
    const auto trace_step = [&] { return timed ? measure(step) : count(step, device); };
    if (timed) step.fill_with_noise();
    entries = trace_step();
    memory = Pool::of(device).usage();
    if (every_variant) others = other_variants(step, trace_step);
  });
  const double bandwidth = timed ? kernels::memory_ceiling(device) : 0;

  if (json) {
    Json report = to_json(total_of(entries), timed);
    report["peak_bytes"] = memory.peak_reserved;
    report["peak_tensor_bytes"] = memory.peak_in_use;
    if (timed) report["copy_bytes_per_second"] = bandwidth;
    report["kernels"] = to_json(entries, timed);
    if (every_variant) report["other_variants"] = to_json(others, timed);
    fmt::print("{}", to_text(report));
    return;
  }
  fmt::print("{:<30}{:<13}{:<26}{:>9}{:>10}{:>9}{}\n", "kernel", "variant", "N, D, H, W, C", "launches", "MB", "GFLOP",
             timed ? "        ms    GB/s" : "");
  for (const Trace::Entry& entry : entries) print_row(entry, whorl::to_string(entry.shape), timed);
  print_row(total_of(entries), "", timed);
  if (!others.empty()) fmt::print("\nOther variants:\n");
  for (const Trace::Entry& entry : others) print_row(entry, whorl::to_string(entry.shape), timed);
  fmt::print("\nThe pool reserves {}, of which tensors take {} at the peak. {}\n",
             host::format_bytes(memory.peak_reserved), host::format_bytes(memory.peak_in_use),
             timed ? fmt::format("A plain copy moves {:.0f} GB/s.", bandwidth / 1e9) : "Nothing was run or timed.");
}

}  // namespace whorl::app
