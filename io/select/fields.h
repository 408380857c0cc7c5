// Matches `Selection::fields` to the arrays in the files.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/io/select/dataset.h>

#include <cstddef>
#include <string>
#include <vector>

namespace whorl::io::detail {

/// Returns the fields to read when none are named. If the choice is ambiguous, throws an InputError that lists the
/// options. `letters` is `Selection::axes`, and may be empty.
std::vector<std::string> default_fields(const std::vector<Listing>& files, const std::string& letters);

/// The arrays that hold the same samples, one for each field. They are those of the listings.
using FieldSet = std::vector<const Array*>;

/// Returns every match of the fields, ordered by file and then by path. In a series, a match in a group such as /mean
/// is no sample of a field that has others, and its title is added to `passed_over`.
std::vector<FieldSet> match_fields(const std::vector<Listing>& files, const Selection& selection,
                                   std::vector<std::string>& passed_over);

}  // namespace whorl::io::detail
