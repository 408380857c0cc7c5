#pragma once

#include <whorl/codec/archive/bounded_file.h>

namespace whorl::codec {

/// The end of a stream: the manifest as deflated CBOR with a checksum, and then its length.
std::string to_trailer(const Manifest& manifest);

/// Refuses one that is damaged, newer, or does not fit the stream.
Manifest read_manifest(const io::StoredBytes& stream, const std::string& source);

}  // namespace whorl::codec
