// Whether a name that came from a file or a folder is UTF-8, which JSON and netCDF-C take for granted.
#pragma once

#include <string_view>

namespace whorl::io {

bool is_utf8(std::string_view text);

}  // namespace whorl::io
