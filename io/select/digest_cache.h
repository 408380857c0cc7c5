// Keeps the digests of large data between commands, in $XDG_CACHE_HOME/whorl/digests or ~/.cache/whorl/digests.
#pragma once

#include <whorl/io/select/block.h>

#include <cstdint>

namespace whorl::io::detail {

/// Returns a key for each field, which changes with its selection and with the path or stamp of any file behind it.
/// The key is 0 if such a file is so new that another write might leave its stamp as it is. The list is empty for data
/// that is quicker to read again.
std::vector<std::uint64_t> digest_keys(std::span<const Field* const> fields);

/// Returns each key's digest, or 0. A cache that is missing or damaged knows nothing.
std::vector<std::uint64_t> cached_digests(std::span<const Field* const> fields, std::span<const std::uint64_t> keys);

/// Replaces the data's entries, if the cache can be written. Removes those that are over 90 days old.
void cache_digests(std::span<const Field* const> fields, std::span<const std::uint64_t> keys,
                   std::span<const std::uint64_t> digests);

}  // namespace whorl::io::detail
