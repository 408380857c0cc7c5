#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/core/dry_run.h>
#include <whorl/core/memory/pool.h>
#include <whorl/core/profile.h>
#include <whorl/core/tensor.h>
#include <whorl/kernels/table.h>
#include <whorl/kernels/tuning/trace.h>
#include <whorl/kernels/tuning/tuner.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

namespace whorl::kernels {
namespace {

std::map<std::string, Table>& tables() {
  static std::map<std::string, Table> tables;
  return tables;
}

thread_local const Table::Watcher* watcher = nullptr;

bool serves(Target target, const View& subject) {
  if (subject.device.is_cuda()) return target == Target::cuda && subject.dtype != DType::float64;
  return subject.dtype != DType::bfloat16 &&
         target == (subject.dtype == DType::float64 ? Target::reference : Target::cpu);
}

bool takes(const Table::Row& row, const Call& call) {
  return serves(row.target, call.subject) && row.supports(call.args);
}

/// Passes a choice for a plain convolution on to its fused kernel. A variant with no fused form runs inside "composed".
void prefer_when_fused(const std::string& conv_kernel, const std::string& variant) {
  Table& fused = Table::named(conv_kernel == "conv.forward" ? "fused.conv" : "fused.conv_" + conv_kernel.substr(5));
  fused.prefer(variant, "composed");
}

}  // namespace

Table& Table::named(std::string_view name) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return tables().try_emplace(std::string(name), name).first->second;
}

std::vector<Table*> Table::all() {
  std::vector<Table*> all;
  for (auto& [name, table] : tables()) all.push_back(&table);
  return all;
}

std::vector<Table::Row*> Table::candidates(const Call& call) {
  std::vector<Row*> all;
  for (Row& row : rows_) {
    if (takes(row, call)) all.push_back(&row);
  }
  return all;
}

Table::Row& Table::choose(const Call& call) {
  const auto named = [&](std::string_view name) -> Row* {
    for (Row& row : rows_) {
      if (row.name == name && takes(row, call)) return &row;
    }
    return nullptr;
  };
  Row* best = named(preferred_);
  const auto is_preferred = [&](const Row& row) { return row.name == preferred_ && serves(row.target, call.subject); };
  if (std::ranges::none_of(rows_, is_preferred)) best = named(second_best_);
  if (best == nullptr && call.signature.settings != nullptr) best = named(Tuner::instance().choice_for(*this, call));
  if (best != nullptr) return *best;

  for (Row& row : rows_) {
    if ((best == nullptr || row.preference > best->preference) && takes(row, call) &&
        (!row.pays || row.pays(call.args)))
      best = &row;
  }
  if (best == nullptr) {
    fail("{} has no kernel for a {} tensor of shape {} on {}.", name_, name_of(call.subject.dtype), call.subject.shape,
         to_string(call.subject.device));
  }
  return *best;
}

void Table::watch(const Watcher& see, const std::function<void()>& work) {
  watcher = &see;
  try {
    work();
  } catch (...) {
    watcher = nullptr;
    throw;
  }
  watcher = nullptr;
}

void Table::run(const Call& call) {
  if (watcher != nullptr) (*watcher)(*this, call);
  run(choose(call), call);
}

void Table::run(Row& row, const Call& call) const {
  const Device device = call.subject.device;
  const std::shared_ptr<void> scratch = Pool::of(device).allocate(row.scratch_bytes(call.args));
  const auto enqueue = [&] { row.run(call.args, {.stream = device.stream(), .scratch = scratch.get()}); };
  if (row.role == Role::composite) {
    enqueue();
  } else if (!DryRun::active()) {
    const Span span(Work::kernel, name_.c_str(), &device.stream(), row.name);
    Trace::observe(name_, row.name, call, std::cref(enqueue));
  }
  if (!DryRun::active()) ++row.calls;
}

void prefer(const std::string& op, const std::string& variant) {
  std::set<std::string> ops;
  std::set<std::string_view> variants;
  std::vector<Table*> meant;
  for (auto& [name, table] : tables()) {
    ops.insert(name.substr(0, name.find('.')));
    if (name != op && !name.starts_with(op + ".")) continue;
    meant.push_back(&table);
    for (const Table::Row& row : table.rows()) {
      if (row.target != Target::reference) variants.insert(row.name);
    }
  }
  require(!variants.empty(), "There is no op '{}'. Choose from {}.", op, fmt::join(ops, ", "));
  require(variants.contains(variant), "{} has no variant '{}'. Choose from {}.", op, variant,
          fmt::join(variants, ", "));

  for (Table* table : meant) {
    if (std::ranges::any_of(table->rows(), [&](const Table::Row& row) { return row.name == variant; }))
      table->prefer(variant);
    if (table->name().starts_with("conv.")) prefer_when_fused(table->name(), variant);
  }
}

void write_empty_total(const Output& total) {
  if (total.present() && !total.accumulate) zero(total);
}

}  // namespace whorl::kernels
