// Listings as bytes, so that ranks can share out the scan of many files and a run need not repeat it.
#pragma once

#include <whorl/io/layouts/catalog.h>

#include <filesystem>
#include <span>

namespace whorl::io::detail {

std::string to_index(std::span<const Listing> files);
std::vector<Listing> from_index(std::string_view bytes);

/// Only ever a saving, so one that is missing, damaged or of another version gives none.
std::vector<Listing> read_index(const std::filesystem::path& file);

/// Lists each file, unless it is among the `known` and has not changed.
std::vector<Listing> list_files(std::span<const std::string> files, std::vector<Listing> known = {});

}  // namespace whorl::io::detail
