#include <whorl/core/check.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/workflows/support/output_paths.h>

#include <filesystem>

namespace whorl::workflows {

void require_free(const std::string& path, bool overwrite, const Words& inputs) {
  const auto check = [&] {
    std::error_code ignored;  // A bad path is reported when it is written to.
    if (!std::filesystem::is_regular_file(path, ignored)) return;
    for (const std::string& input : inputs) {
      require(!std::filesystem::equivalent(path, input, ignored),
              "{} is an input of this command. Write to another file.", path);
    }
    require(overwrite, "{} exists. Name another file, or replace it with {}.", path, "overwrite"_option);
  };
  check();
  io::OutputScope::reserve(path);
  check();  // Another job may have finished just before the lock was taken.
}

void make_out_folder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  require(!error, "Cannot make the folder {} for {}: {}.", folder, "out"_option, error.message());
}

}  // namespace whorl::workflows
