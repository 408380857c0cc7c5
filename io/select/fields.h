// Matches `Selection::fields` to the arrays in the files.
#pragma once

#include <whorl/io/layouts/catalog.h>

#include <cstddef>
#include <string>
#include <vector>

namespace whorl::io::detail {

/// Drops the files that only hold parts of other files' arrays, such as the sources of a virtual data set.
std::vector<Listing> without_parts(std::vector<Listing> files);

/// Returns the fields to read when none are named. If the choice is ambiguous, throws an InputError that lists the
/// options. `letters` is `Selection::axes`, and may be empty.
std::vector<std::string> default_fields(const std::vector<Listing>& files, const std::string& letters);

/// The data sets that hold the same samples, one for each field.
using FieldSet = std::vector<Array>;

/// Returns every match of the fields, ordered by file and then by path.
std::vector<FieldSet> match_fields(const std::vector<Listing>& files, const std::vector<std::string>& fields);

}  // namespace whorl::io::detail
