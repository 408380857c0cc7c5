// The attributes that mark an HDF5 file as written by Whorl, and that its reader interprets.
#pragma once

namespace whorl::io::detail {

inline constexpr const char* version_attribute = "whorl_format_version";

/// What the source said of the times in /t.
inline constexpr const char* time_units_attribute = "time_units";
inline constexpr const char* calendar_attribute = "calendar";

/// The version that is written, and the latest that can be read.
inline constexpr int format_version = 2;
/// The same for a coded archive.
inline constexpr int coded_format_version = 3;

}  // namespace whorl::io::detail
