#include <whorl/core/check.h>
#include <whorl/io/layouts/file_kinds.h>

#include <array>

namespace whorl::io::detail {
namespace {

struct OtherKind {
  std::string_view start;
  std::string_view what;
};

constexpr std::string_view classic_netcdf =
    "a classic NetCDF file, which is not HDF5. Make a NetCDF-4 file of it: nccopy -k nc4 OLD.nc NEW.nc";

constexpr std::array<OtherKind, 9> other_kinds{{
    {"CDF\x01", classic_netcdf},
    {"CDF\x02", classic_netcdf},
    {"CDF\x05", classic_netcdf},
    {"MATLAB 5.0 MAT-file",
     "a MATLAB file older than version 7.3, which is not HDF5. Save it again: save('NEW.mat', '-v7.3')"},
    {"version https://git-lfs", "a Git LFS pointer, not the data. Fetch that: git lfs pull"},
    {"/annex/objects/", "a git-annex pointer, not the data. Fetch that: git annex get"},
    {"PK\x03\x04", "a ZIP archive, such as NumPy's .npz. Take the files out of it: unzip"},
    {"\x1f\x8b", "compressed as a whole. Unpack it first: gunzip"},
    {"\x0e\x03\x13\x01", "an HDF4 file. Make an HDF5 file of it: h4toh5"},
}};

}  // namespace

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
  fail<InputError>("{} is not an HDF5 file or a .npy file. Convert it to one, or to NetCDF-4 or MATLAB 7.3.",
                   file.path());
}

}  // namespace whorl::io::detail
