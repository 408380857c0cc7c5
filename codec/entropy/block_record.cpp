#include <whorl/codec/entropy/block_record.h>
#include <whorl/codec/entropy/checksum.h>
#include <whorl/core/check.h>

namespace whorl::codec {
namespace {

constexpr int hash_bytes = 8;

}  // namespace

BlockRecord BlockRecord::read(std::string_view bytes, const std::string& source) {
  const std::string_view contents = verify_crc32(bytes).value_or("");
  require(contents.size() >= hash_bytes, "{} is damaged: it does not match its checksum. {} can decode the others.",
          source, "samples"_option);
  return {.hash = from_little_endian(contents.substr(0, hash_bytes)), .code = contents.substr(hash_bytes)};
}

std::string BlockRecord::to_bytes() const { return append_crc32(to_little_endian(hash, hash_bytes).append(code)); }

void BlockRecord::require_hash(std::uint64_t of_decoded, const std::string& source) const {
  if (of_decoded == hash) return;
  fail(
      "{} decodes to other values than its encoder checked, so the bound would not hold. Its bytes are whole: the "
      "fault is in the model's file, this build or this machine.",
      source);
}

}  // namespace whorl::codec
