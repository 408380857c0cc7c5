// What the report's sections are made of. All text is escaped, but for a `body`.
#pragma once

#include <whorl/workflows/options/option.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/support/chart.h>

namespace whorl::workflows::html {

/// Ends with the run's settings.
std::string page(const RunFolder& folder, const std::string& body);
std::string remark(bool is_good, const std::string& text);
std::string section(const std::string& title, const std::string& remark, const std::string& body);
std::string in_a_grid(const std::vector<Chart>& charts);
/// The first row is the head.
std::string table(const std::vector<Words>& rows);
/// To four digits, or a dash.
std::string figure(double value);

}  // namespace whorl::workflows::html
