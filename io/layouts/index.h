// Serialises listings, so that ranks can divide the scan of many files and a run need not repeat it.
#pragma once

#include <whorl/io/layouts/catalog.h>

#include <filesystem>
#include <span>

namespace whorl::io::detail {

std::string to_index(std::span<const Listing> files);
std::vector<Listing> from_index(std::string_view bytes);

/// An index is only a cache, so a file that is missing, damaged or of another version gives an empty result.
std::vector<Listing> read_index(const std::filesystem::path& file);

}  // namespace whorl::io::detail
