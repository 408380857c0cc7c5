// Converts times between the units of the CF conventions, such as "hours since 1996-01-05 06:00".
#pragma once

#include <optional>
#include <string>

namespace whorl::io::detail {

struct TimeUnits {
  double seconds = 1;    ///< In one unit.
  double epoch = 0;      ///< In seconds from a day that depends only on the calendar.
  std::string calendar;  ///< One name for each calendar, or none for a time without an epoch.

  /// Returns nothing unless the texts can be understood.
  static std::optional<TimeUnits> parse(const std::string& units, const std::string& calendar);

  /// Returns a time of these units in other ones, which must have the same calendar.
  double in(const TimeUnits& other, double time) const {
    return (time * seconds + (epoch - other.epoch)) / other.seconds;
  }
};

}  // namespace whorl::io::detail
