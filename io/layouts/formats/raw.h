// Raw binary files: one array, perhaps after a header, and perhaps in Fortran's unformatted records.
#pragma once

#include <whorl/io/layouts/catalog.h>

namespace whorl::io::detail {

/// Throws an InputError that names the option if the layout makes no sense for any file.
void check_raw_layout(const RawLayout& layout);

/// Throws an InputError unless the file has just the bytes that the layout needs.
Array describe_raw(const InputFile& file, const RawLayout& layout);

}  // namespace whorl::io::detail
