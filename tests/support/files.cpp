#include <whorl/tests/support/files.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace whorl::test {

namespace fs = std::filesystem;

fs::path source_folder() {
  const char* named = std::getenv("WHORL_TEST_SOURCE");
  return named != nullptr ? named : WHORL_SOURCE_DIR;
}

fs::path data_folder() {
  const char* named = std::getenv("WHORL_TEST_DATA");
  return named != nullptr ? fs::path(named) : source_folder().parent_path() / "shared" / "data";
}

std::string read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

void write_file(const fs::path& path, const std::string& contents) {
  if (!(std::ofstream(path, std::ios::binary) << contents)) throw std::runtime_error("cannot write " + path.string());
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = fs::temp_directory_path() / "whorl-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace whorl::test
