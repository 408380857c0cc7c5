#include <whorl/core/check.h>
#include <whorl/io/hdf5_access.h>
#include <whorl/io/paths.h>

#include <filesystem>

namespace whorl::io::hdf5 {

std::unique_lock<std::recursive_mutex> lock() {
  static std::recursive_mutex mutex;
  std::unique_lock held(mutex);
  // A thread-safe library keeps this setting for each thread.
  [[maybe_unused]] thread_local const herr_t silenced = H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return held;
}

bool Handle::close() noexcept {
  if (!valid()) return true;
  const auto held = lock();
  return H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)) >= 0;
}

std::string last_error() {
  std::string cause = "unknown cause";
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
  H5Eclear2(H5E_DEFAULT);
  // A failed system call is described at length, with addresses. Only the system's own words help.
  constexpr std::string_view marker = "error message = '";
  if (const std::size_t at = cause.find(marker); at != std::string::npos) {
    cause.erase(0, at + marker.size());
    return cause.substr(0, cause.find('\''));
  }
  return cause;
}

Handle unlocked_access() {
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
#if H5_VERSION_GE(1, 10, 7) && !(H5_VERS_MAJOR == 1 && H5_VERS_MINOR == 12 && H5_VERS_RELEASE == 0)
  H5Pset_file_locking(*access, false, true);
#endif
  return access;
}

Handle open_file(const std::string& path) {
  const Handle access = unlocked_access();
  // HDF5 fetches this much for each row of a strided read. With its 64 KiB, one plane costs a whole volume.
  H5Pset_sieve_buf_size(*access, 4096);
  std::error_code ignored;
  std::string cause;
  if (std::filesystem::is_regular_file(path, ignored)) {
    Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, *access));
    if (file.valid()) return file;
    cause = last_error();
  }
  if (!detail::has_hdf5_signature(path)) {
    require(std::filesystem::file_size(path) > 0, "{} is empty: it was truncated, or is still being written.", path);
    fail<InputError>("{} is not an HDF5 file. Convert it to HDF5, NetCDF-4 or MATLAB 7.3.", path);
  }
  require(!cause.starts_with("truncated file"),
          "{} is truncated: it is shorter than its header says. Copy it again, or wait until it has been written.",
          path);
  fail<InputError>("Cannot open {}, which may be truncated, damaged or still being written: {}.", path, cause);
}

std::optional<std::string> text_attribute(hid_t object, const std::string& name) {
  if (H5Aexists(object, name.c_str()) <= 0) return std::nullopt;
  const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  const Handle type(H5Aget_type(*attribute));
  const Handle space(H5Aget_space(*attribute));
  if (H5Tget_class(*type) != H5T_STRING || H5Sget_simple_extent_npoints(*space) != 1) return std::nullopt;

  if (H5Tis_variable_str(*type) > 0) {
    char* letters = nullptr;
    if (H5Aread(*attribute, *type, static_cast<void*>(&letters)) < 0) return std::nullopt;
    std::string text = letters != nullptr ? letters : "";
    H5free_memory(letters);
    return text;
  }
  std::string text(H5Tget_size(*type), '\0');
  if (H5Aread(*attribute, *type, text.data()) < 0) return std::nullopt;
  text.erase(text.find_last_not_of(H5Tget_strpad(*type) == H5T_STR_SPACEPAD ? ' ' : '\0') + 1);
  return text.substr(0, text.find('\0'));
}

}  // namespace whorl::io::hdf5
