// From `--fields` to data sets.
#pragma once

#include <whorl/io/layouts/catalog.h>

#include <cstddef>
#include <string>
#include <vector>

namespace whorl::io::detail {

/// Without the files that are only parts of others' arrays, such as the sources of a virtual data set.
std::vector<Listing> without_parts(std::vector<Listing> files);

/// The fields that the files plainly offer, or an error that lists the choices. `letters` may be empty.
std::vector<std::string> default_fields(const std::vector<Listing>& files, const std::string& letters);

/// The data sets that hold the same samples, one for each field.
using FieldSet = std::vector<Array>;

/// Every match of the fields, in order of file and then path.
std::vector<FieldSet> match_fields(const std::vector<Listing>& files, const std::vector<std::string>& fields);

}  // namespace whorl::io::detail
