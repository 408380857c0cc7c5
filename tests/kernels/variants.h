// Runs a test once for each variant of the kernels that the test uses.
#pragma once

#include <whorl/kernels/table.h>

#include <set>
#include <string>

namespace whorl::test {

inline kernels::Target target_of(Device device) {
  return device.is_cuda() ? kernels::Target::cuda : kernels::Target::cpu;
}

inline void prefer_everywhere(const std::string& variant) {
  for (kernels::Table* table : kernels::Table::all()) table->prefer(variant);
}

/// Calls `body("")`, and then `body(name)` for each other variant of the kernels that ran, preferring that variant.
template <class Body>
void with_each_variant(kernels::Target target, const Body& body) {
  const std::vector<kernels::Table*> tables = kernels::Table::all();
  std::vector<Index> calls;
  for (const kernels::Table* table : tables) {
    for (const auto& row : table->rows()) calls.push_back(row.calls);
  }
  body(std::string());

  std::set<std::string> others;
  auto before = calls.begin();
  for (const kernels::Table* table : tables) {
    std::set<std::string> idle;
    bool used = false;
    for (const auto& row : table->rows()) {
      const bool ran = row.calls != *before++;
      used |= ran;
      if (!ran && row.target == target) idle.emplace(row.name);
    }
    if (used) others.merge(idle);
  }
  for (const std::string& name : others) {
    prefer_everywhere(name);
    body(name);
  }
  prefer_everywhere("");
}

}  // namespace whorl::test
