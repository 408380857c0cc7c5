#include <fmt/format.h>
#include <fmt/ranges.h>
#include <whorl/core/shape.h>

namespace whorl {

std::string to_string(const Shape& shape) {
  return fmt::format("({}, {}, {}, {}, {})", shape.n, shape.d, shape.h, shape.w, shape.c);
}

std::string to_string(const Extent& extent, int dimensions) {
  return fmt::format("{}", fmt::join(extent.end() - dimensions, extent.end(), " x "));
}

}  // namespace whorl
