// Serialises an archive's manifest.
#pragma once

#include <whorl/codec/archive/coded_file.h>

namespace whorl::codec {

/// Returns the bytes that end an archive: the manifest as deflated CBOR with a checksum, and then its length.
std::string to_trailer(const Manifest& manifest);

/// Throws an InputError if the manifest is damaged, has a newer version, or does not match the stream's size.
Manifest read_manifest(const io::StoredBytes& stream, const std::string& source);

}  // namespace whorl::codec
