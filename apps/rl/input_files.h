// The files that the solvers read, by whose contents a run is identified.
#pragma once

#include <whorl/io/support/input_watch.h>

#include <cstdint>
#include <map>
#include <string>

namespace whorl::rl {

class InputFiles {
 public:
  /// Returns a hash of all of a file, or of a start state's file and number. It does not depend on the path, so that a
  /// run continues after its inputs are moved.
  std::string fingerprint(const std::string& name);
  /// Throws an InputError if a file no longer has the contents that were hashed.
  void require_unchanged();

 private:
  io::detail::InputWatch watch_;
  std::map<std::string, std::uint64_t> checksums_;
};

/// Returns the fingerprint that format version 1 stored, which is of the file's first megabytes.
std::string version_1_fingerprint(const std::string& name);

}  // namespace whorl::rl
