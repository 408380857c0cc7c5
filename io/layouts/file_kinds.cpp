#include <whorl/core/check.h>
#include <whorl/io/layouts/file_kinds.h>
#include <whorl/io/layouts/formats/classic_netcdf.h>
#include <whorl/io/layouts/formats/zarr.h>
#include <whorl/io/layouts/hdf5/listing.h>

#include <array>
#include <filesystem>

namespace whorl::io::detail {
namespace {

constexpr std::array formats{
    Format{FileFormat::npy, ".npy", is_npy, list_npy},
    Format{FileFormat::classic_netcdf, "classic NetCDF", is_classic_netcdf,
           [](Listing& listing) { list_model(read_classic_netcdf(listing.file), listing); }, read_classic_netcdf},
    Format{FileFormat::hdf5, "HDF5", is_hdf5, list_hdf5},
    Format{FileFormat::zarr, "Zarr", nullptr, list_zarr, read_zarr}};

struct OtherKind {
  std::string_view start;
  std::string_view what;
};

constexpr std::array<OtherKind, 6> other_kinds{{
    {"MATLAB 5.0 MAT-file",
     "a MATLAB file older than version 7.3, which is not HDF5. Save it again: save('NEW.mat', '-v7.3')"},
    {"version https://git-lfs", "a Git LFS pointer, not the data. Fetch that: git lfs pull"},
    {"/annex/objects/", "a git-annex pointer, not the data. Fetch that: git annex get"},
    {"PK\x03\x04", "a ZIP archive, such as NumPy's .npz. Take the files out of it: unzip"},
    {"\x1f\x8b", "compressed as a whole. Unpack it first: gunzip"},
    {"\x0e\x03\x13\x01", "an HDF4 file. Make an HDF5 file of it: h4toh5"},
}};

}  // namespace

const Format* format_of(const std::string& path) {
  if (is_zarr(path)) return format_with(FileFormat::zarr);
  const InputFile file(path);
  const auto* const found = std::ranges::find_if(
      formats, [&](const Format& format) { return format.recognises != nullptr && format.recognises(file); });
  return found != formats.end() ? found : nullptr;
}

const Format* format_with(FileFormat id) {
  const auto* const found = std::ranges::find(formats, id, &Format::id);
  return found != formats.end() ? found : nullptr;
}

bool is_hdf5(const InputFile& file) {
  constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";
  // It follows the user block, whose size is 0, 512, 1024, 2048, ...
  for (std::size_t at = 0; at + signature.size() <= file.size(); at = std::max<std::size_t>(512, 2 * at)) {
    if (file.read(at, signature.size()) == signature) return true;
  }
  return false;
}

bool is_npy(const InputFile& file) { return file.head(6) == "\x93NUMPY"; }

void refuse_kind(const InputFile& file) {
  require(file.size() > 0, "{} is empty: it was truncated, or is still being written.", file.path());
  const std::string head = file.head(32);
  for (const auto& [start, what] : other_kinds) require(!head.starts_with(start), "{} is {}", file.path(), what);
  require(!head.starts_with("MATLAB 7.3"), "{} is truncated: only its MATLAB header is there. Copy it again.",
          file.path());
  require(!file.path().ends_with(".mat"),
          "{} is not HDF5, so it may be a MATLAB file older than version 7.3. Save it again: save('NEW.mat', '-v7.3')",
          file.path());
  fail<InputError>("{} is not an HDF5 file, nor NetCDF or .npy. If it holds raw binary values, give {} and {}.",
                   file.path(), "raw-shape"_option, "raw-type"_option);
}

}  // namespace whorl::io::detail
