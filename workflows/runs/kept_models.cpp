#include <whorl/core/check.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/workflows/runs/kept_models.h>

namespace whorl::workflows {
namespace {

constexpr std::string_view kept_prefix = "version-1-model-";

bool is_version_1(const std::string& bytes, const std::filesystem::path& file) {
  try {
    return io::parse_safetensors(bytes, file).metadata[io::detail::version_attribute] == "1";
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

void keep_version_1_models(const std::filesystem::path& run) {
  for (const std::filesystem::path& file : {run / "model.safetensors", run / "best.safetensors"}) {
    if (!std::filesystem::is_regular_file(file)) continue;
    const std::string bytes = io::read_text(file);
    const std::filesystem::path copy =
        run / fmt::format("{}{}.safetensors", kept_prefix, io::Checksum().add(bytes).hex());
    if (!std::filesystem::exists(copy) && is_version_1(bytes, file)) io::write_atomically(copy, bytes);
  }
}

std::vector<std::string> kept_models(const std::filesystem::path& run) {
  std::vector<std::string> files;
  std::error_code unreadable;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(run, unreadable)) {
    if (file.filename().string().starts_with(kept_prefix)) files.push_back(file);
  }
  return files;
}

}  // namespace whorl::workflows
