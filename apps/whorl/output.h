// Printing a command's result to standard output, as text or as JSON.
#pragma once

#include <whorl/apps/whorl/command_line.h>
#include <whorl/apps/whorl/progress.h>
#include <whorl/core/standard_streams.h>

#include <algorithm>
#include <cstdio>

namespace whorl::app {

inline Option json_option(bool& target) { return toggle("json", target, "Print one JSON object"); }

/// Parses a workflow's options. With `json`, the flag --json is added. Returns false if there was only help to print.
inline bool parse(const Invocation& invocation, Usage usage, const char* example, bool* json = nullptr) {
  usage.example = example;
  if (json != nullptr) {
    const auto output = std::ranges::find(usage.groups, "Output", &OptionGroup::title);
    (output != usage.groups.end() ? *output : usage.groups.front()).options.push_back(json_option(*json));
  }
  return parse(invocation, usage);
}

/// Prints at once, so that the text comes before any later error.
inline void print_now(const std::string& text) {
  without_progress_line([&] {
    static_cast<void>(std::fwrite(text.data(), 1, text.size(), stdout));
    flush_standard_output();
  });
}

inline void print_on_root(const Invocation& invocation, const std::string& text) {
  invocation.world.on_root([&] { print_now(text); });
}

}  // namespace whorl::app
