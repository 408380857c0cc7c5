#include <whorl/core/check.h>
#include <whorl/io/layouts/file_kinds.h>
#include <whorl/io/layouts/hdf5_access.h>

#include <array>
#include <filesystem>

namespace whorl::io::hdf5 {
namespace {

struct Attribute {
  Attribute(hid_t object, const std::string& name) {
    if (H5Aexists(object, name.c_str()) <= 0) return;
    handle = Handle(H5Aopen(object, name.c_str(), H5P_DEFAULT));
    type = Handle(H5Aget_type(*handle));
    kind = H5Tget_class(*type);
    count = std::max<hssize_t>(H5Sget_simple_extent_npoints(*Handle(H5Aget_space(*handle))), 0);
    if (count > 1U << 16U) kind = H5T_NO_CLASS;  // data, not a description
  }

  Handle handle;
  Handle type;
  H5T_class_t kind = H5T_NO_CLASS;
  std::size_t count = 0;
};

}  // namespace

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
  if (const detail::InputFile input(path); !is_hdf5(input)) refuse_kind(input);
  require(!cause.starts_with("truncated file"),
          "{} is truncated: it is shorter than its header says. Copy it again, or wait until it has been written.",
          path);
  fail<InputError>("Cannot open {}, which may be truncated, damaged or still being written: {}.", path, cause);
}

std::optional<std::string> text_attribute(hid_t object, const std::string& name) {
  std::vector<std::string> texts = texts_attribute(object, name);
  return texts.size() == 1 ? std::optional(std::move(texts.front())) : std::nullopt;
}

std::vector<std::string> texts_attribute(hid_t object, const std::string& name) {
  const Attribute attribute(object, name);
  if (attribute.kind != H5T_STRING) return {};
  std::vector<std::string> texts;
  if (H5Tis_variable_str(*attribute.type) > 0) {
    std::vector<char*> pointers(attribute.count);
    if (H5Aread(*attribute.handle, *attribute.type, static_cast<void*>(pointers.data())) < 0) return {};
    for (char* letters : pointers) {
      texts.emplace_back(letters != nullptr ? letters : "");
      H5free_memory(letters);
    }
    return texts;
  }
  const std::size_t width = H5Tget_size(*attribute.type);
  std::string all(attribute.count * width, '\0');
  if (H5Aread(*attribute.handle, *attribute.type, all.data()) < 0) return {};
  for (std::size_t i = 0; i < attribute.count; ++i) {
    std::string& text = texts.emplace_back(all.substr(i * width, width));
    text.resize(std::min(text.find('\0'), width));
    text.erase(text.find_last_not_of(' ') + 1);  // Fortran's padding
  }
  return texts;
}

std::vector<double> numbers_attribute(hid_t object, const std::string& name) {
  const Attribute attribute(object, name);
  if (attribute.kind != H5T_FLOAT && attribute.kind != H5T_INTEGER && attribute.kind != H5T_ENUM) return {};
  std::vector<double> numbers(attribute.count);
  return H5Aread(*attribute.handle, H5T_NATIVE_DOUBLE, numbers.data()) >= 0 ? numbers : std::vector<double>();
}

std::string file_holding(hid_t object) {
  return text_from([&](char* text, std::size_t size) { return H5Fget_name(object, text, size); });
}

std::vector<Index> shape_of(hid_t space) {
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank = H5Sget_simple_extent_dims(space, sizes.data(), nullptr);
  return {sizes.begin(), sizes.begin() + std::max(rank, 0)};
}

std::vector<FilterUse> filters_of(hid_t properties) {
  std::vector<FilterUse> filters;
  for (int i = 0; i < H5Pget_nfilters(properties); ++i) {
    std::array<char, 32> name{};
    std::size_t settings = 1;
    unsigned first_setting = 0;
    const H5Z_filter_t id =
        H5Pget_filter2(properties, i, nullptr, &settings, &first_setting, name.size() - 1, name.data(), nullptr);
    const std::string words = id == H5Z_FILTER_DEFLATE ? "gzip" : name.data();
    filters.push_back({.id = id, .name = words.substr(0, words.find(';')), .first_setting = first_setting});
  }
  return filters;
}

std::vector<Index> chunk_of(hid_t properties) {
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank = H5Pget_layout(properties) == H5D_CHUNKED ? H5Pget_chunk(properties, sizes.size(), sizes.data()) : 0;
  return {sizes.begin(), sizes.begin() + std::max(rank, 0)};
}

}  // namespace whorl::io::hdf5
