#pragma once

#include <whorl/kernels/table.h>

#include <set>
#include <string>

namespace whorl::test {

inline kernels::Target target_of(Device device) {
  return device.is_cuda() ? kernels::Target::cuda : kernels::Target::cpu;
}

/// Calls `body(name)` for each name of a variant for this target, with that variant preferred in every table.
template <class Body>
void with_each_variant(kernels::Target target, const Body& body) {
  std::set<std::string> names;
  for (const kernels::Table* table : kernels::Table::all()) {
    for (const auto& row : table->rows()) {
      if (row.target == target) names.emplace(row.name);
    }
  }
  for (const std::string& name : names) {
    for (kernels::Table* table : kernels::Table::all()) table->prefer(name);
    body(name);
  }
  for (kernels::Table* table : kernels::Table::all()) table->prefer("");
}

}  // namespace whorl::test
