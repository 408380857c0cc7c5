// Section 4.4 of the CF conventions.
#include <whorl/core/shape.h>
#include <whorl/io/layouts/names.h>
#include <whorl/io/select/time_units.h>

#include <array>
#include <map>
#include <numeric>
#include <regex>

namespace whorl::io::detail {
namespace {

std::optional<double> seconds_in(std::string unit) {
  static const std::map<std::string, double> units{
      {"d", 86400},          {"day", 86400}, {"h", 3600},          {"hr", 3600},  {"hour", 3600},        {"min", 60},
      {"minute", 60},        {"s", 1},       {"sec", 1},           {"second", 1}, {"millisecond", 1e-3}, {"ms", 1e-3},
      {"microsecond", 1e-6}, {"us", 1e-6},   {"nanosecond", 1e-9}, {"ns", 1e-9},  {"week", 7 * 86400}};
  if (!units.contains(unit) && unit.ends_with('s')) unit.pop_back();
  const auto found = units.find(unit);
  return found != units.end() ? std::optional(found->second) : std::nullopt;
}

/// The calendars of real days are counted alike, so they share the name "standard".
std::optional<Index> day_number(Index year, Index month, Index day, std::string& calendar) {
  constexpr std::array lengths{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  const Index in_year = std::accumulate(lengths.begin(), lengths.begin() + month - 1, day);
  if (calendar == "365_day") calendar = "noleap";
  if (calendar == "366_day") calendar = "all_leap";
  if (calendar == "360_day") return 360 * year + 30 * month + day;
  if (calendar == "noleap") return 365 * year + in_year;
  if (calendar == "all_leap") return 366 * year + in_year + (month > 2 ? 1 : 0);

  const bool is_mixed = calendar.empty() || calendar == "standard" || calendar == "gregorian";
  if (!is_mixed && calendar != "julian" && calendar != "proleptic_gregorian") return std::nullopt;
  const bool is_julian =
      calendar == "julian" || (is_mixed && std::array{year, month, day} < std::array<Index, 3>{1582, 10, 15});
  calendar = "standard";
  const Index februaries = year + (month > 2 ? 1 : 0);  // since the year 0
  const Index julian = 365 * year + in_year + divide_up(februaries, 4);
  return is_julian ? julian - 2 : julian - divide_up(februaries, 100) + divide_up(februaries, 400);
}

}  // namespace

std::optional<TimeUnits> TimeUnits::parse(const std::string& units, const std::string& calendar) {
  static const std::regex form(R"(\s*([a-z]+)(?:\s+since\s+(\d{1,5})-(\d\d?)-(\d\d?))"
                               R"((?:[\st]+(\d\d?)(?::(\d\d?)(?::(\d\d?(?:\.\d*)?))?)?)?)"
                               R"(\s*(?:z|utc|gmt|([+-]?)(\d\d?)(?::?(\d\d))?)?)?\s*)");
  const std::string text = lower_case(units);
  std::smatch parts;
  if (text.size() > 100 || !std::regex_match(text, parts, form)) return std::nullopt;
  const std::optional<double> seconds = seconds_in(parts[1]);
  if (!seconds) return std::nullopt;
  if (!parts[2].matched) return TimeUnits{.seconds = *seconds};

  const auto number = [&](int part) { return parts[part].matched ? std::stod(parts[part]) : 0; };
  const auto whole_number = [&](int part) { return static_cast<Index>(number(part)); };
  if (number(3) < 1 || number(3) > 12) return std::nullopt;
  TimeUnits parsed{.seconds = *seconds, .calendar = lower_case(calendar)};
  const std::optional<Index> day = day_number(whole_number(2), whole_number(3), whole_number(4), parsed.calendar);
  if (!day) return std::nullopt;
  const double zone = (parts[8] == "-" ? -60 : 60) * (60 * number(9) + number(10));
  parsed.epoch = 86400 * static_cast<double>(*day) + 3600 * number(5) + 60 * number(6) + number(7) - zone;
  return parsed;
}

}  // namespace whorl::io::detail
