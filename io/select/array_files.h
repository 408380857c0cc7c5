// Names the fields of files that are one array each, such as .npy and raw files.
#pragma once

#include <whorl/io/layouts/catalog.h>

namespace whorl::io::detail {

/// Sets `Array::series` in each such file to its name without its number. Digits that touch the letters belong to the
/// name in "u1_0007", which has another number, and in "CO2" beside "CO" or if `fields` names it. In "ux007" they do
/// not.
void name_array_files(std::span<Listing> files, const std::vector<std::string>& fields);

}  // namespace whorl::io::detail
