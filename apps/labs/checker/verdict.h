// Registers a grader's checks and reports their findings. Each check runs in a process of its own.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

namespace whorl::labs {

/// Registers a check under the name that grading/catalog.py uses. The check passes if its function returns.
struct Check {
  Check(std::string_view name, void (*run)());
};

/// Records the case that is about to run, so that even a crash can be reported with its case.
void begin_case(const std::string& description);

/// Adds a note for the student, whatever the verdict.
void note(const std::string& text);

/// Reports a figure for the grader to score.
void report_figure(std::string_view name, double value);

/// Fails the check by ending the process: an exception could not leave a kernel, and a submission might catch it.
[[noreturn]] void reject(const std::string& why);

template <class... Args>
void expect(bool condition, fmt::format_string<Args...> otherwise, Args&&... args) {
  if (!condition) reject(fmt::format(otherwise, std::forward<Args>(args)...));
}

/// Returns false if either number is NaN.
bool is_close(double actual, double expected, double tolerance = 1e-9);

/// Return markers that the grader turns into text such as "line 12": for a return address, and for the submission's
/// innermost call.
std::string line_of(const void* address);
std::string current_line();

bool is_in_submission(const void* address);

/// Loads both shared objects, runs one check and appends what happens to the report.
[[noreturn]] void run_check(const char* report, const char* submission, const char* grader, const std::string& name);

}  // namespace whorl::labs
