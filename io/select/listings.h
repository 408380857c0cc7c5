// Lists the files of a selection, with the times that they give.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/io/select/dataset.h>

namespace whorl::io::detail {

/// Returns the files that the selection's paths name, which include any file at all if raw ones are read.
std::vector<std::string> files_named_by(const Selection& selection);

/// Returns a listing of each file, reusing those in `known` whose files have not changed. A file that cannot be listed
/// gets a `Listing::defect`, since it may turn out to hold no samples.
std::vector<Listing> list_files(std::span<const std::string> files, const RawLayout& raw = {},
                                std::vector<Listing> known = {});

}  // namespace whorl::io::detail
