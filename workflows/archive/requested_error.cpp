#include <fmt/ranges.h>
#include <whorl/codec/archive/survey.h>
#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/workflows/archive/requested_error.h>
#include <whorl/workflows/options/option.h>

#include <cmath>

namespace whorl::workflows {
namespace {

/// Returns a bound as it is if it has up to six digits, and otherwise rounded up to four.
std::string format_bound(double bound) {
  const auto value_of = [](const std::string& text) { return std::strtod(text.c_str(), nullptr); };
  if (std::string exact = fmt::format("{:.6g}", bound); value_of(exact) == bound) return exact;
  const double last_digit = std::pow(10.0, std::floor(std::log10(bound)) - 3);
  const std::string rounded = fmt::format("{:.4g}", std::ceil(bound / last_digit) * last_digit);
  return std::isfinite(value_of(rounded)) && value_of(rounded) >= bound ? rounded : fmt::to_string(bound);
}

}  // namespace

std::vector<double> RequestedError::numbers_for(const io::Dataset& data) const {
  const OptionName option = absolute.empty() ? "max-relative-error"_option : "max-error"_option;
  std::vector<double> given;
  for (const std::string& word : absolute.empty() ? relative : absolute) {
    require(given.empty() || word.size() < 2 || word[0] != '0' || word[1] < '0' || word[1] > '9',
            "{} has '{}' after a comma, which looks like a decimal comma. Write a point, as in 0.01. A comma "
            "separates the bounds of different fields.",
            option, word);
    try {
      number("", "", given.emplace_back(), Limits<double>{0, std::numeric_limits<double>::max()}, "").set({word});
    } catch (const InputError& error) {
      fail<InputError>("{} {}.", option, error.what());
    }
  }
  if (given.size() == data.channels().size()) return given;
  const std::span<const io::detail::Block> blocks = data.blocks();
  const std::vector<io::detail::Field>& fields = blocks.front().fields;
  require(given.size() == 1 || given.size() == fields.size(), "{} needs one number, or one for each of {}.", option,
          to_string(data.channels()));
  std::vector<double> numbers;
  for (std::size_t i = 0; i < fields.size(); ++i)
    numbers.insert(numbers.end(), fields[i].components(), given[i % given.size()]);
  return numbers;
}

codec::Target RequestedError::target_for(const io::Dataset& data, const dist::Group& group) const {
  if (vrmse) return {.vrmse = *vrmse};
  std::vector<double> bounds = numbers_for(data);
  if (!relative.empty())
    std::ranges::transform(bounds, codec::ranges_of(data, group), bounds.begin(), std::multiplies());
  return {.bounds = bounds};
}

std::string format_bounds(const std::vector<double>& bounds, const Words& channels) {
  if (std::ranges::count(bounds, bounds[0]) == std::ssize(bounds)) return format_bound(bounds[0]);
  Words items;
  for (std::size_t c = 0; c < bounds.size(); ++c)
    items.push_back(fmt::format("{} in {}", format_bound(bounds[c]), channels[c]));
  return fmt::to_string(fmt::join(items, ", "));
}

}  // namespace whorl::workflows
