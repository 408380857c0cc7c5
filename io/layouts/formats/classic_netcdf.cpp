// netCDF-C is loaded when it is first needed, because it brings some forty libraries that would slow every start.
#include <whorl/core/check.h>
#include <whorl/io/layouts/formats/classic_netcdf.h>

#ifdef WHORL_NETCDF_LIBRARY
#include <dlfcn.h>
#include <netcdf.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/support/limits.h>

#include <cmath>
#include <filesystem>
#endif

namespace whorl::io::detail {
namespace {

constexpr const char* how_to_get_netcdf = "libnetcdf-dev on Debian and Ubuntu, or libnetcdf with conda";

}  // namespace

#ifndef WHORL_NETCDF_LIBRARY

DataModel read_classic_netcdf(const std::string& file) {
  fail<InputError>(
      "{} is a classic NetCDF file, and this Whorl was built without netCDF-C. Install {}, and build Whorl again.",
      file, how_to_get_netcdf);
}

#else

namespace {

void* load_netcdf(const std::string& file) {
  static void* const library = [] {
    // The search path comes first, and then the place where the build found it, as in a cluster's modules.
    void* by_name = dlopen(std::filesystem::path(WHORL_NETCDF_LIBRARY).filename().c_str(), RTLD_LAZY);
    return by_name != nullptr ? by_name : dlopen(WHORL_NETCDF_LIBRARY, RTLD_LAZY);
  }();
  require(library != nullptr, "{} is a classic NetCDF file, which needs the library {}. Install {}.", file,
          std::filesystem::path(WHORL_NETCDF_LIBRARY).filename().string(), how_to_get_netcdf);
  return library;
}

#define WHORL_NC(function) reinterpret_cast<decltype(&(function))>(dlsym(library_, #function))

NumberType number_type_of(nc_type type) {
  constexpr std::array names{">i1", ">u1", ">i2", ">i4", ">f4", ">f8", ">u1", ">u2", ">u4", ">i8", ">u8"};
  return NumberType::from_numpy(names.at(type - NC_BYTE));
}

class ClassicFile {
 public:
  // netCDF-C takes some relative paths for URLs.
  explicit ClassicFile(const std::string& file) : file_(file), library_(load_netcdf(file)) {
    check(WHORL_NC(nc_open)(std::filesystem::canonical(file).c_str(), NC_NOWRITE, &id_));
  }
  ~ClassicFile() { WHORL_NC(nc_close)(id_); }
  ClassicFile(const ClassicFile&) = delete;
  ClassicFile& operator=(const ClassicFile&) = delete;

  DataModel read() const {
    int variables = 0;
    int attributes = 0;
    int unlimited = -1;
    check(WHORL_NC(nc_inq)(id_, nullptr, &variables, &attributes, &unlimited));
    DataModel model{.groups = {{"/", attributes_of(NC_GLOBAL, attributes)}}, .default_fill = DefaultFill::netcdf};
    if (unlimited >= 0) model.unlimited = dimension(unlimited).first;
    for (int i = 0; i < variables; ++i) model.variables.push_back(variable(i));
    return model;
  }

 private:
  using Name = std::array<char, 4 * NC_MAX_NAME>;

  void check(int status) const {
    if (status != NC_NOERR) fail<InputError>("{} is damaged: {}.", file_, WHORL_NC(nc_strerror)(status));
  }

  std::pair<std::string, Index> dimension(int number) const {
    Name name{};
    std::size_t length = 0;
    check(WHORL_NC(nc_inq_dim)(id_, number, name.data(), &length));
    return {name.data(), length};
  }

  Attribute attribute(int variable, const char* name) const {
    nc_type type = NC_NAT;
    std::size_t count = 0;
    check(WHORL_NC(nc_inq_att)(id_, variable, name, &type, &count));
    if (type == NC_CHAR) {
      std::string text(count, '\0');
      check(WHORL_NC(nc_get_att_text)(id_, variable, name, text.data()));
      return {.texts = {text.substr(0, text.find_last_not_of('\0') + 1)}};
    }
    Attribute found{.type = number_type_of(type), .numbers = std::vector<double>(count)};
    check(WHORL_NC(nc_get_att_double)(id_, variable, name, found.numbers.data()));
    if (!found.type.is_integer()) return found;
    for (const double number : found.numbers)
      found.integers.push_back(found.type.bytes < 8 ? static_cast<Index>(number) : 0);
    if (found.type.bytes == 8) check(WHORL_NC(nc_get_att)(id_, variable, name, found.integers.data()));
    return found;
  }

  NamedAttributes attributes_of(int variable, int count) const {
    NamedAttributes attributes;
    for (int i = 0; i < count; ++i) {
      Name name{};
      check(WHORL_NC(nc_inq_attname)(id_, variable, i, name.data()));
      attributes.emplace_back(name.data(), attribute(variable, name.data()));
      CrashGuard::note_progress();
    }
    return attributes;
  }

  Variable variable(int number) const {
    Name name{};
    nc_type type = NC_NAT;
    int rank = 0;
    std::array<int, limits::axes> dimensions{};
    int attributes = 0;
    check(WHORL_NC(nc_inq_var)(id_, number, name.data(), &type, &rank, dimensions.data(), &attributes));
    Variable found{.array = {.file = file_,
                             .path = std::string("/") + name.data(),
                             .format = FileFormat::classic_netcdf,
                             .storage = Storage::c_order,
                             .type = number_type_of(type)},
                   .kind = type == NC_CHAR ? Variable::Kind::characters : Variable::Kind::numbers,
                   .attributes = attributes_of(number, attributes)};
    for (int axis = 0; axis < rank; ++axis) {
      auto [label, length] = dimension(dimensions.at(axis));
      found.array.dimensions.push_back({.name = std::move(label)});
      found.array.shape.push_back(length);
    }
    return found;
  }

  std::string file_;
  void* library_;
  int id_ = -1;
};

#undef WHORL_NC

/// A record holds one step of each variable along the unlimited dimension. netCDF-C would read zeros past the end of a
/// truncated file.
void place_values(const InputFile& file, const std::vector<Index>& offsets, DataModel& model) {
  const auto is_in_records = [&](const Array& array) {
    return !model.unlimited.empty() && !array.dimensions.empty() && array.dimensions[0].name == model.unlimited;
  };
  const auto piece_bytes = [&](const Array& array) {
    const Array piece{.shape = {array.shape.begin() + (is_in_records(array) ? 1 : 0), array.shape.end()}};
    return piece.values() * static_cast<double>(array.type.bytes);
  };
  std::vector<double> steps;
  for (const Variable& variable : model.variables) {
    if (is_in_records(variable.array)) steps.push_back(piece_bytes(variable.array));
  }
  double record_bytes = 0;
  for (const double bytes : steps) record_bytes += steps.size() == 1 ? bytes : 4 * std::ceil(bytes / 4);

  require(offsets.size() == model.variables.size(), "{} changed while it was in use.", file.path());
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    Array& array = model.variables[i].array;
    array.stamp = file.stamp();
    array.first_byte = offsets[i];
    if (array.values() == 0) continue;
    const double later = is_in_records(array) ? static_cast<double>(array.shape[0] - 1) * record_bytes : 0;
    const double end = static_cast<double>(offsets[i]) + later + piece_bytes(array);
    require(end <= static_cast<double>(file.size()),
            "{} is truncated: {} needs {:.0f} bytes, but it has {}. Copy it again, or wait until it has been written.",
            file.path(), array.path, end, file.size());
    if (later == 0) continue;
    array.records = {{.first_byte = offsets[i],
                      .bytes = static_cast<Index>(piece_bytes(array)),
                      .stride = static_cast<Index>(record_bytes)}};
  }
}

}  // namespace

DataModel read_classic_netcdf(const std::string& file) {
  const InputFile input(file);
  const std::vector<Index> offsets = classic_variable_offsets(input);
  const hdf5::Reading reading(file);  // netCDF-C is not thread-safe, and calls HDF5 as it starts
  DataModel model = ClassicFile(file).read();
  place_values(input, offsets, model);
  return model;
}

#endif

}  // namespace whorl::io::detail
