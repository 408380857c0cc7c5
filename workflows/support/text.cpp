#include <fmt/format.h>
#include <whorl/workflows/support/text.h>

#include <cmath>

namespace whorl::workflows {

std::string count_of(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_duration(double seconds) {
  const Index whole = std::llround(seconds);
  if (whole < 100) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string as_factor(const std::string& unit) {
  return unit.find_first_of(" /*^-.0123456789") == std::string::npos ? unit : "(" + unit + ")";
}

}  // namespace whorl::workflows
