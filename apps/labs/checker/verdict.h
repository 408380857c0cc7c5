// How a lab's grader names its checks and says what it found. Each check runs in a process of its own.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

namespace whorl::labs {

/// Enters a check under the name by which grading/catalog.py asks for it. It passes if it returns.
struct Check {
  Check(std::string_view name, void (*run)());
};

/// Says what is tried from here on, so that even a crash can be put in its context.
void begin_case(const std::string& description);

/// Something for the student to read, whatever the verdict.
void note(const std::string& text);

/// A figure for the grader to score.
void report_figure(std::string_view name, double value);

/// Fails the check. It ends the process: an exception could not leave a kernel, and a submission might catch it.
[[noreturn]] void reject(const std::string& why);

template <class... Args>
void expect(bool condition, fmt::format_string<Args...> otherwise, Args&&... args) {
  if (!condition) reject(fmt::format(otherwise, std::forward<Args>(args)...));
}

/// False for NaN.
bool is_close(double actual, double expected, double tolerance = 1e-9);

/// Marks that the grader turns into "line 12": for a return address, and for the submission's innermost call.
std::string line_of(const void* address);
std::string current_line();

bool is_in_submission(const void* address);

/// Loads both shared objects, runs one check and appends what happens to the report.
[[noreturn]] void run_check(const char* report, const char* submission, const char* grader, const std::string& name);

}  // namespace whorl::labs
