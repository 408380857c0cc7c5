#include <whorl/core/check.h>
#include <whorl/io/layouts/file_kinds.h>
#include <whorl/io/layouts/hdf5/access.h>

#include <array>
#include <filesystem>

namespace whorl::io::hdf5 {
namespace {

/// Returns the first bytes of the superblock, which follows a user block of 0, 512, 1024, ... bytes.
std::string superblock_of(const detail::InputFile& file) {
  constexpr std::size_t bytes = 12;
  for (std::size_t at = 0; at + bytes <= file.size(); at = std::max<std::size_t>(512, 2 * at)) {
    if (std::string head = file.read(at, bytes); head.starts_with("\x89HDF\r\n\x1a\n")) return head;
  }
  return "";
}

std::string newer_than_the_library() {
  return fmt::format(
      "written by a newer HDF5 than this Whorl's {}.{}.{}. Build Whorl with a newer HDF5, or have the "
      "writer keep to an older format, as with h5py's libver=('earliest', 'v110')",
      H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
}

std::optional<std::vector<std::string>> read_texts(hid_t attribute, hid_t type, std::size_t count) {
  std::vector<std::string> texts;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> pointers(count);
    if (H5Aread(attribute, type, static_cast<void*>(pointers.data())) < 0) return std::nullopt;
    for (char* letters : pointers) {
      texts.emplace_back(letters != nullptr ? letters : "");
      H5free_memory(letters);
    }
    return texts;
  }
  const std::size_t width = H5Tget_size(type);
  if (count * width > H5Aget_storage_size(attribute)) return std::nullopt;
  std::string all(count * width, '\0');
  if (H5Aread(attribute, type, all.data()) < 0) return std::nullopt;
  for (std::size_t i = 0; i < count; ++i) {
    std::string& text = texts.emplace_back(all.substr(i * width, width));
    text.resize(std::min(text.find('\0'), width));
    text.erase(text.find_last_not_of(' ') + 1);  // Fortran's padding
  }
  return texts;
}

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
  const bool is_of_a_version =
      cause.find("version") != std::string::npos && cause.find("signature") == std::string::npos;
  return is_of_a_version ? fmt::format("{}. Unless it is damaged, it was {}", cause, newer_than_the_library()) : cause;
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
  const detail::InputFile input(path);
  const std::string superblock = superblock_of(input);
  if (superblock.empty()) {
    require(!is_hdf5(input), "{} is truncated: it ends inside its header.", path);
    refuse_kind(input);
  }
  constexpr unsigned swmr_writer = 4;
  const bool has_swmr_writer = superblock[8] >= 3 && (static_cast<unsigned char>(superblock[11]) & swmr_writer) != 0;
  Handle file(H5Fopen(path.c_str(), has_swmr_writer ? H5F_ACC_RDONLY | H5F_ACC_SWMR_READ : H5F_ACC_RDONLY, *access));
  if (file.valid()) return file;
  const std::string cause = last_error();
  // This process may have the file open from before its writer finished.
  if (cause.find("SWMR read access flag") != std::string::npos && !has_swmr_writer) {
    file = Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, *access));
    if (file.valid()) return file;
  }
  // The library opens the sources of a virtual data set with locks.
  if (cause.find("locking flag") != std::string::npos) {
    file = Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
    if (file.valid()) return file;
  }
  require(cause.find("superblock version") == std::string::npos, "{} was {}.", path, newer_than_the_library());
  require(!cause.starts_with("truncated file"),
          "{} is truncated: it is shorter than its header says. Copy it again, or wait until it has been written.",
          path);
  fail<InputError>("Cannot open {}, which may be truncated, damaged or still being written: {}.", path, cause);
}

bool is_growing(hid_t object) {
  unsigned intent = 0;
  return H5Fget_intent(*Handle(H5Iget_file_id(object)), &intent) >= 0 && (intent & H5F_ACC_SWMR_READ) != 0;
}

std::filesystem::path with_origin(std::string prefix, const std::filesystem::path& holder) {
  constexpr std::string_view origin = "${ORIGIN}";
  if (prefix.starts_with(origin)) prefix.replace(0, origin.size(), std::filesystem::absolute(holder).parent_path());
  return prefix;
}

detail::Attribute attribute(hid_t object, const std::string& name) {
  const auto expect = [&](bool is_read) {
    if (!is_read) fail<InputError>("its attributes cannot be read, so its {} is not known: {}", name, last_error());
  };
  const htri_t exists = H5Aexists(object, name.c_str());
  expect(exists >= 0);
  if (exists == 0) return {};
  const Handle handle(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  expect(handle.valid());
  const Handle type(H5Aget_type(*handle));
  const H5T_class_t kind = H5Tget_class(*type);
  const hssize_t count = H5Sget_simple_extent_npoints(*Handle(H5Aget_space(*handle)));
  if (count <= 0 || count > 1 << 16) return {};  // so many values are data, and no description
  detail::Attribute found;
  if (kind == H5T_STRING) {
    std::optional<std::vector<std::string>> texts = read_texts(*handle, *type, count);
    expect(texts.has_value());
    found.texts = std::move(texts).value_or(found.texts);
  } else if (kind == H5T_FLOAT || kind == H5T_INTEGER || kind == H5T_ENUM) {
    using Kind = detail::NumberType::Kind;
    const bool is_unsigned = kind == H5T_INTEGER && H5Tget_sign(*type) == H5T_SGN_NONE;
    found.type = {.kind = is_unsigned ? Kind::unsigned_integer : Kind::signed_integer,
                  .bytes = static_cast<Index>(H5Tget_size(*type))};
    if (kind == H5T_FLOAT) found.type.kind = Kind::floating;
    found.numbers.resize(count);
    expect(H5Aread(*handle, H5T_NATIVE_DOUBLE, found.numbers.data()) >= 0);
    found.integers.resize(kind == H5T_FLOAT ? 0 : count);
    expect(kind == H5T_FLOAT ||
           H5Aread(*handle, is_unsigned ? H5T_NATIVE_UINT64 : H5T_NATIVE_INT64, found.integers.data()) >= 0);
  }
  return found;
}

std::string file_holding(hid_t object) {
  return text_from([&](char* text, std::size_t size) { return H5Fget_name(object, text, size); });
}

std::vector<Index> shape_of(hid_t space) {
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank = H5Sget_simple_extent_dims(space, sizes.data(), nullptr);
  return {sizes.begin(), sizes.begin() + std::max(rank, 0)};
}

Handle space_selecting(hid_t data_set, const detail::Hyperslab& slab) {
  Handle space(H5Dget_space(data_set));
  if (slab.empty()) return space;
  std::vector<hsize_t> firsts;
  std::vector<hsize_t> steps;
  std::vector<hsize_t> counts;
  for (const detail::StridedRange& range : slab) {
    firsts.push_back(range.first);
    steps.push_back(range.step);
    counts.push_back(range.count);
  }
  H5Sselect_hyperslab(*space, H5S_SELECT_SET, firsts.data(), steps.data(), counts.data(), nullptr);
  return space;
}

Handle space_of_shape(const detail::Indices& shape) {
  const std::vector<hsize_t> sizes(shape.begin(), shape.end());
  return Handle(sizes.empty() ? H5Screate(H5S_SCALAR)
                              : H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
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
