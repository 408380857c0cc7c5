// From `--fields` to data sets.
#pragma once

#include <whorl/io/catalog.h>

#include <cstddef>
#include <string>
#include <vector>

namespace whorl::io::detail {

/// The fields that a file plainly offers, or an error that lists the choices. `rank` is 0 where it is not known.
std::vector<std::string> default_fields(const std::string& file, std::size_t rank);

/// The data sets that hold the same samples, one for each field.
using FieldSet = std::vector<Array>;

/// Every match of the fields, in order of file and then path.
std::vector<FieldSet> match_fields(const std::vector<std::string>& files, const std::vector<std::string>& fields);

}  // namespace whorl::io::detail
