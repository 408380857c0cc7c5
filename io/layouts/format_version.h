// The attribute that marks an HDF5 file as written by Whorl.
#pragma once

namespace whorl::io::detail {

inline constexpr const char* version_attribute = "whorl_format_version";

/// The version that is written, and the latest that can be read.
inline constexpr int format_version = 2;

}  // namespace whorl::io::detail
