// The HTML elements that a report is made of. Every argument is escaped, except a `body`, which is HTML already.
#pragma once

#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/support/chart.h>
#include <whorl/workflows/support/words.h>

namespace whorl::workflows::html {

/// Returns a whole page: a title, the body, and then the run's settings.
std::string page(const RunFolder& folder, const std::string& body);
/// Returns a paragraph that is highlighted as good or bad news.
std::string remark(bool is_good, const std::string& text);
std::string section(const std::string& title, const std::string& remark, const std::string& body);
std::string in_a_grid(const std::vector<Chart>& charts);
/// Returns a table whose first row holds the headings.
std::string table(const std::vector<Words>& rows);
/// Returns the value to four digits, or a dash if it is not finite.
std::string figure(double value);

}  // namespace whorl::workflows::html
