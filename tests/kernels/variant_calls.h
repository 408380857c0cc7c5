// Finds out which variants a test has run.
#pragma once

#include <whorl/kernels/table.h>

#include <set>
#include <string>
#include <utility>
#include <vector>

namespace whorl::test {

/// Notes which variants of a target run, by names such as "conv.forward cudnn". "cudnn#2" is the code of "cudnn" with
/// another engine, and counts as that.
class VariantCalls {
 public:
  explicit VariantCalls(kernels::Target target) {
    for (const kernels::Table* table : kernels::Table::all()) {
      if (!has_cases(*table)) continue;
      for (const kernels::Table::Row& row : table->rows()) {
        if (row.target != target || row.name == "bf16") continue;  // it rounds: bf16_test.cpp runs it
        rows_.push_back({&row, table->name() + " " + std::string(row.name.substr(0, row.name.find('#'))), row.calls});
      }
    }
  }

  /// The kernels that assemble batches are not ops, so the loader's tests run their variants.
  static bool has_cases(const kernels::Table& table) { return !table.name().starts_with("batch."); }

  std::set<std::string> names() const {
    std::set<std::string> all;
    for (const Counted& counted : rows_) all.insert(counted.name);
    return all;
  }

  /// Returns the variants that have run since construction or the previous call.
  std::set<std::string> take() {
    std::set<std::string> ran;
    for (Counted& counted : rows_) {
      if (std::exchange(counted.calls, counted.row->calls) != counted.row->calls) ran.insert(counted.name);
    }
    return ran;
  }

 private:
  struct Counted {
    const kernels::Table::Row* row;
    std::string name;
    Index calls;
  };
  std::vector<Counted> rows_;
};

}  // namespace whorl::test
