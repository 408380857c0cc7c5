#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <whorl/core/error.h>

#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace whorl::test {

/// The message of the `Kind` that `work` throws, to be matched with `HasSubstr`.
template <class Kind = InputError, class Work>
std::string error_of(const Work& work) {
  try {
    work();
  } catch (const Kind& error) {
    return error.what();
  }
  ADD_FAILURE() << "no error was thrown";
  return {};
}

inline void expect_words(const std::string& message, const std::vector<std::string>& words) {
  for (const std::string& word : words) EXPECT_THAT(message, testing::HasSubstr(word));
}

/// Checks a RapidCheck property with a fixed seed, so that runs repeat and all ranks draw the same cases.
template <class Property>
void check_property(Property property, int cases = 100) {
  const rc::detail::TestParams parameters{.seed = 2026, .maxSuccess = cases};
  const auto result = rc::detail::checkTestable(std::move(property), rc::detail::TestMetadata{}, parameters);
  if (result.template is<rc::detail::SuccessResult>()) return;
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  ADD_FAILURE() << report.str();
}

}  // namespace whorl::test
