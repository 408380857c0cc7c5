#include <fmt/format.h>
#include <whorl/apps/rl/input_files.h>
#include <whorl/apps/rl/start_states.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/hash.h>

#include <algorithm>
#include <fstream>

namespace whorl::rl {
namespace {

/// Returns the next megabytes. Only the solver must be able to read its inputs, so anything else counts as empty.
std::string next_part(std::istream& stream) {
  std::string bytes(4 << 20, '\0');
  bytes.resize(stream.read(bytes.data(), std::ssize(bytes)).gcount());
  return bytes;
}

std::uint64_t checksum_of_file(const std::string& file) {
  io::Checksum sum;
  if (!io::detail::stamp_if_any(file)) return sum.value();
  for (std::ifstream stream(file, std::ios::binary); stream;) sum.add(next_part(stream));
  return sum.value();
}

}  // namespace

std::string InputFiles::fingerprint(const std::string& name) {
  const StartState state(name);
  if (!checksums_.contains(state.file)) {
    watch_.add(state.file);
    checksums_[state.file] = checksum_of_file(state.file);
  }
  return io::Checksum().add(checksums_[state.file]).add(state.sample.value_or(0)).hex();
}

void InputFiles::require_unchanged() {
  watch_.require_all_unchanged([&](const io::detail::InputWatch::Stamps& touched) {
    return std::ranges::all_of(
        touched, [&](const auto& file) { return checksum_of_file(file.first) == checksums_[file.first]; });
  });
}

std::string version_1_fingerprint(const std::string& name) {
  const StartState state(name);
  std::ifstream stream(state.file, std::ios::binary);
  io::Hash hash;
  hash.add(next_part(stream));
  hash.add(state.sample.value_or(0));
  return fmt::format("{:016x}", hash.value());
}

}  // namespace whorl::rl
