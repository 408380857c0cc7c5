// For `./run gpu-check`: every GPU variant against its reference, on a share of the table of cases.
//
//   check_variants FIRST STEP [VARIANT_TO_LEAVE_OUT...]
//
// It prints a line of JSON before and after each attempt, so that a crash or a hang is traced to its case and variant,
// and another process can go on from the next case. With "usual" left out, the simplest variants stand in for the
// usual ones, so that a broken cuDNN does not keep the others from being checked.
#include <fmt/core.h>
#include <whorl/core/error.h>
#include <whorl/kernels/tuning/tuner.h>
#include <whorl/tests/kernels/check.h>
#include <whorl/tests/kernels/variant_calls.h>
#include <whorl/tests/kernels/variants.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

namespace whorl::test {
namespace {

using nlohmann::json;

void report(const json& event) {
  fmt::print("{}\n", event.dump());
  static_cast<void>(std::fflush(stdout));
}

std::string& now_preferred() {
  static std::string name;
  return name;
}

/// In each table that has a baseline variant, the other variants then run only where they are preferred.
void make_the_simplest_usual() {
  using kernels::Table;
  for (const Table* table : Table::all()) {
    if (std::ranges::count(table->rows(), kernels::Role::baseline, &Table::Row::role) == 0) continue;
    for (const Table::Row& row : table->rows()) {
      if (row.target != kernels::Target::cuda || row.role != kernels::Role::ordinary) continue;
      const_cast<Table::Row&>(row).supports = [name = row.name, supports = row.supports](const void* args) {
        return name == now_preferred() && supports(args);
      };
    }
  }
}

void check(const Case& row, std::size_t number, DType dtype, const std::set<std::string>& left_out) {
  const Expectation expectation(row, dtype);
  with_each_variant(kernels::Target::cuda, [&](const std::string& preferred) {
    if (left_out.contains(preferred.substr(0, preferred.find('#')))) return;
    now_preferred() = preferred;
    json attempt{{"case", number}, {"name", fmt::format("{} in {}", row.name, name_of(dtype))}, {"prefers", preferred}};
    report(attempt);
    VariantCalls calls(kernels::Target::cuda);
    const testing::AssertionResult met = expectation.is_met(Device::cuda());
    attempt["ran"] = calls.take();
    attempt["fault"] = met ? "" : met.message();
    report(attempt);
  });
}

void check_share(const std::vector<std::string>& words) {
  if (words.size() < 2) throw Error("Usage: check_variants FIRST STEP [VARIANT_TO_LEAVE_OUT...]");
  kernels::Tuner::instance().set_enabled(false);
  const std::vector<Case> cases = all_cases();
  report({{"cases", cases.size()}, {"variants", VariantCalls(kernels::Target::cuda).names()}});
  const std::set<std::string> left_out(words.begin() + 2, words.end());
  if (left_out.contains("usual")) make_the_simplest_usual();
  const std::size_t step = std::max(std::stoul(words[1]), 1UL);
  for (std::size_t number = std::stoul(words[0]); number < cases.size(); number += step) {
    const Case& row = cases[number];
    report({{"case", number}, {"name", row.name}, {"prefers", ""}});
    check(row, number, DType::float32, left_out);
    if (row.fields > 0 && gpu_of(Device::cuda()).has_bfloat16()) check(row, number, DType::bfloat16, left_out);
    report({{"finished", number}});
  }
}

}  // namespace
}  // namespace whorl::test

// An error ends the program, since after most of CUDA's errors nothing more works in a process.
int main(int argc, char** argv) try {
  whorl::test::check_share({argv + 1, argv + argc});
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}
