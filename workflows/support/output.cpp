#include <whorl/core/check.h>
#include <whorl/workflows/support/output.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

namespace whorl::workflows {

Option json_option(bool& target) { return toggle("json", target, "Print one JSON object"); }

std::string to_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

void say(const dist::Group& group, const std::string& line) {
  if (group.is_root()) fmt::print(stderr, "{}\n", line);
}

std::string count_of(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_duration(double seconds) {
  const Index whole = std::llround(seconds);
  if (whole < 100) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::vector<Index> space_axes(const Extent& extent, int dimensions) {
  return {extent.end() - dimensions, extent.end()};
}

Extent extent_from(std::span<const Index> space_axes) {
  Extent extent{1, 1, 1};
  std::ranges::copy_backward(space_axes, extent.end());
  return extent;
}

void require_free(const std::string& path, bool overwrite, const Words& inputs) {
  std::error_code ignored;  // writing says what is wrong with the path
  if (!std::filesystem::is_regular_file(path, ignored)) return;
  for (const std::string& input : inputs) {
    require(!std::filesystem::equivalent(path, input, ignored),
            "{} is an input of this command. Write to another file.", path);
  }
  require(overwrite, "{} exists. Name another file, or replace it with --overwrite.", path);
}

void make_out_folder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  require(!error, "Cannot make the folder {} for --out: {}.", folder, error.message());
}

}  // namespace whorl::workflows
