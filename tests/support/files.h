#pragma once

#include <filesystem>
#include <string>

namespace whorl::test {

/// The root of the checkout: $WHORL_TEST_SOURCE, or where the tests were built.
std::filesystem::path source_folder();

/// Real flow data: $WHORL_TEST_DATA, or ../shared/data. Tests skip themselves where it does not exist.
std::filesystem::path data_folder();

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, const std::string& contents);

/// A new folder that is removed with its contents.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace whorl::test
