#include <fmt/format.h>
#include <whorl/io/support/checksum.h>
#include <xxhash.h>

#include <bit>
#include <new>

namespace whorl::io {

static_assert(std::endian::native == std::endian::little);

void Checksum::Free::operator()(XXH3_state_s* state) const { XXH3_freeState(state); }

Checksum::Checksum() : state_(XXH3_createState()) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

Checksum& Checksum::add(std::span<const std::byte> bytes) {
  if (!bytes.empty()) XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

Checksum& Checksum::add(std::uint64_t number) { return add(std::as_bytes(std::span(&number, 1))); }

Checksum& Checksum::add(std::string_view text) { return add(text.size()).add(std::as_bytes(std::span(text))); }

std::uint64_t Checksum::value() const { return XXH3_64bits_digest(state_.get()); }

std::string Checksum::hex() const { return fmt::format("{:016x}", value()); }

std::uint64_t checksum_of(std::span<const std::byte> bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace whorl::io
