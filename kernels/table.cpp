#include <whorl/core/check.h>
#include <whorl/core/pool.h>
#include <whorl/core/rehearsal.h>
#include <whorl/core/tensor.h>
#include <whorl/kernels/table.h>

#include <map>
#include <mutex>
#include <utility>

namespace whorl::kernels {
namespace {

std::map<std::string, Table>& tables() {
  static std::map<std::string, Table> tables;
  return tables;
}

bool serves(Target target, const View& subject) {
  if (subject.dtype == DType::float64) return target == Target::reference && !subject.device.is_cuda();
  return target == (subject.device.is_cuda() ? Target::cuda : Target::cpu);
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

Table::Row& Table::choose(const void* args, const View& subject) {
  const auto standing = [&](const Row& row) { return std::pair(row.name == preferred_, row.preference); };
  Row* best = nullptr;
  for (Row& row : rows_) {
    if (!serves(row.target, subject) || (best != nullptr && standing(row) <= standing(*best))) continue;
    if (row.supports(args)) best = &row;
  }
  if (best == nullptr) {
    fail("{} has no kernel for a float{} tensor of shape {} on {}.", name_, 8 * size_of(subject.dtype), subject.shape,
         to_string(subject.device));
  }
  return *best;
}

void Table::run(const void* args, const View& subject) {
  Row& row = choose(args, subject);
  const std::shared_ptr<void> scratch = Pool::of(subject.device).allocate(row.scratch_bytes(args));
  if (Rehearsal::active()) return;
  row.run(args, {.stream = subject.device.stream(), .scratch = scratch.get()});
  ++row.calls;
}

void write_empty_total(const Output& total) {
  if (!total.accumulate) zero(total);
}

}  // namespace whorl::kernels
