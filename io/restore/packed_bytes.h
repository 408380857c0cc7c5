// Lossless compression of the bytes that an archive holds beside its fields.
#pragma once

#include <string>
#include <string_view>

namespace whorl::io {

/// Returns the bytes deflated. Stretches that hold numbers of 4 or 8 bytes, such as coordinates, are filtered first.
std::string pack_bytes(std::string bytes);

/// Undoes `pack_bytes`. Throws an InputError that names `source` if the bytes are damaged.
std::string unpack_bytes(std::string_view packed, const std::string& source);

}  // namespace whorl::io
