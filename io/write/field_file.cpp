#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/support/bytes.h>
#include <whorl/io/write/checked_file.h>
#include <whorl/io/write/field_file.h>
#include <whorl/io/write/stream_file.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace whorl::io {
namespace {

using detail::Role;
using hdf5::Handle;
using Attributes = std::map<std::string, std::string>;

using detail::format_version;
using detail::MetadataWriter;
using detail::version_attribute;

/// An archive keeps a text that is too long for a header as an attachment, whose name starts with this.
constexpr std::string_view long_text_prefix = "attribute:";

/// Calls `visit` with a value of the C++ type and with the HDF5 type.
template <class Visit>
void with_type(FieldType type, const Visit& visit) {
  const auto hdf5_type = [&] {
    const auto lock = hdf5::lock();
    return std::array{H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE, H5T_NATIVE_INT64, H5T_NATIVE_UINT64, H5T_NATIVE_LDOUBLE}.at(
        static_cast<std::size_t>(type));
  }();
  switch (type) {
    case FieldType::float32: return visit(0.0F, hdf5_type);
    case FieldType::float64: return visit(0.0, hdf5_type);
    case FieldType::int64: return visit(std::int64_t{0}, hdf5_type);
    case FieldType::uint64: return visit(std::uint64_t{0}, hdf5_type);
    case FieldType::extended: return visit(0.0L, hdf5_type);
  }
}

template <class Value>
Value physical_as(const StoredType& type, StoredValue value) {
  if constexpr (std::is_integral_v<Value>) {
    return static_cast<Value>(value);
  } else if constexpr (std::is_same_v<Value, long double>) {
    return type.to_extended(value);
  } else {
    // A float32 does not pass through a double, which would change a signalling NaN.
    if (std::is_same_v<Value, float> && type.bytes == 4 && !type.is_integer() && !type.is_packed() &&
        !type.is_missing(value))
      return to_float(value);
    return static_cast<Value>(type.to_physical(value));
  }
}

Index count_of(const FieldPart& part, Role role) {
  Index count = 1;
  for (std::size_t axis = 0; axis < part.axes.size(); ++axis)
    count *= detail::role_of(part.axes[axis]) == role ? part.shape[axis] : 1;
  return count;
}

/// Parts may come from a file.
bool fits(const FieldPart& part, const Shape& shape) {
  const bool is_table = part.axes == "nc" && part.shape.size() == 2;
  if (!is_table && !detail::describes_itself({.shape = part.shape, .axes = part.axes})) return false;
  Extent extent{1, 1, 1};
  double values = 1;
  for (std::size_t axis = 0; axis < part.axes.size(); ++axis) {
    if (detail::role_of(part.axes[axis]) == Role::space) extent = {extent[1], extent[2], part.shape[axis]};
    values *= static_cast<double>(part.shape[axis]);
  }
  return std::ranges::min(part.shape) > 0 && values <= static_cast<double>(shape.size()) && extent == shape.space() &&
         part.first_sample >= 0 && part.first_sample <= shape.n - count_of(part, Role::sample) &&
         part.first_channel >= 0 && part.first_channel <= shape.c - count_of(part, Role::channel);
}

/// Where a box lies in a part, and how far apart its values are given along each of the part's axes.
struct PlaceInPart {
  detail::Hyperslab slab;
  detail::Indices strides;
};

PlaceInPart place_in(const FieldPart& part, Index sample, const Box& box, Index channels) {
  detail::Hyperslab slab = detail::whole(part.shape);
  detail::Indices strides(slab.size());
  Index channel_stride = 1;
  Index space_stride = channels;
  for (std::size_t axis = slab.size(), space = 3; axis-- > 0;) {
    const Role role = detail::role_of(part.axes[axis]);
    if (role == Role::sample) {
      slab[axis] = {.first = sample % part.shape[axis], .count = 1};
      sample /= part.shape[axis];
      continue;
    }
    if (role == Role::space) {
      --space;
      slab[axis] = {.first = box.origin[space], .count = box.size[space]};
    }
    Index& stride = role == Role::space ? space_stride : channel_stride;
    strides[axis] = std::exchange(stride, stride * slab[axis].count);
  }
  return {std::move(slab), std::move(strides)};
}

/// Returns the names of the texts that an archive keeps as attachments.
std::vector<std::string> long_texts_in(hid_t file, const std::filesystem::path& path) {
  std::vector<std::string> names;
  const auto note = [](hid_t /*root*/, const char* name, const H5L_info_t* /*link*/, void* found) -> herr_t {
    if (std::string_view(name).starts_with(long_text_prefix))
      static_cast<std::vector<std::string>*>(found)->emplace_back(name + long_text_prefix.size());
    return 0;
  };
  if (H5Literate(file, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &names) < 0)
    fail<InputError>("{} is damaged: {}.", path.string(), hdf5::last_error());
  return names;
}

}  // namespace

FieldPart FieldPart::of_all(const std::string& name, const Shape& shape, const std::string& letters) {
  const Extent extent = shape.space();
  const Index dimensions = std::ssize(letters);
  require(dimensions >= 1 && dimensions <= 3 &&
              std::all_of(extent.begin(), extent.end() - dimensions, [](Index n) { return n == 1; }),
          "Cannot write /{}: {} is no shape with {} space axes.", name, shape, dimensions);
  FieldPart part{.path = name, .axes = "nc" + letters, .shape = {shape.n, shape.c}};
  part.shape.insert(part.shape.end(), extent.end() - dimensions, extent.end());
  return part;
}

Attachments Attachments::of(const Coordinates& coordinates, const std::string& letters) {
  Attachments attachments;
  for (std::size_t i = 0; i < letters.size(); ++i) {
    if (const std::vector<double>& line = coordinates[3 - letters.size() + i]; !line.empty())
      attachments.numbers[letters.substr(i, 1)] = line;
  }
  return attachments;
}

class FieldWriter::File {
 public:
  File(const std::filesystem::path& path, const Shape& shape, std::vector<FieldPart> parts, Attributes text,
       const Attachments& attachments, const FieldFileOptions& options)
      : file_(path), shape_(shape), parts_(std::move(parts)), type_(options.type) {
    Index values = 0;
    for (const FieldPart& part : parts_) {
      require(fits(part, shape), "Cannot write {}: {} of {} does not fit samples of {}.", path.string(), part.path,
              detail::format_shape(part.shape), shape);
      values += detail::product(part.shape);
    }
    require(values == shape.size(), "Cannot write {}: its data sets do not add up to samples of {}.", path.string(),
            shape);
    written_.resize(shape.n);

    Attributes long_texts;
    for (auto entry = text.begin(); entry != text.end() && options.is_archive;) {
      const auto current = entry++;
      if (current->second.size() > MetadataWriter::longest_fixed_text) long_texts.insert(text.extract(current));
    }
    const auto lock = hdf5::lock();
    with_type(type_, [&](auto value, hid_t /*type*/) {
      hdf5_ = std::make_unique<detail::CheckedFile>(
          file_, text, options.is_archive ? MetadataWriter::Texts::fixed : MetadataWriter::Texts::variable,
          values * Index{sizeof(value)});
    });
    for (const auto& [name, numbers] : attachments.numbers) attach(name, H5T_NATIVE_DOUBLE, numbers);
    for (const auto& [name, numbers] : attachments.columns)
      attach(name, H5T_NATIVE_DOUBLE, numbers, /*is_column=*/true);
    if (attachments.points) attach_points(*attachments.points);
    for (const auto& [name, bytes] : attachments.bytes) attach(name, H5T_NATIVE_UINT8, bytes);
    for (const auto& [name, bytes] : long_texts) attach(std::string(long_text_prefix) + name, H5T_NATIVE_UINT8, bytes);
  }

  const Shape& shape() const { return shape_; }
  FieldType type() const { return type_; }

  /// Writes a box of `count` values. `value_of(Value(), i, channel)` returns number i in the file's type.
  template <class ValueOf>
  void write(Index sample, const Box& box, Index count, const ValueOf& value_of) {
    require(sample >= 0 && sample < shape_.n && count == volume(box.size) * shape_.c,
            "Cannot write {} values as sample {} of {}, whose shape is {}.", count, sample, file_.target().string(),
            shape_);
    for (const FieldPart& part : parts_) {
      if (holds(part, sample)) {
        with_type(type_,
                  [&](auto value, hid_t type) { write_part<decltype(value)>(part, type, sample, box, value_of); });
      } else if (holds(part, latest_sample_)) {
        const auto lock = hdf5::lock();
        hdf5_->release(part.path);
      }
    }
    written_[sample] = true;
    latest_sample_ = sample;
  }

  void commit() {
    const auto missing = std::ranges::find(written_, false);
    if (missing != written_.end())
      fail("Cannot finish {}: sample {} was never written.", file_.target().string(), missing - written_.begin());
    {
      const auto lock = hdf5::lock();
      hdf5_->close();
    }
    file_.commit();
  }

 private:
  static bool holds(const FieldPart& part, Index sample) {
    return sample >= part.first_sample && sample - part.first_sample < count_of(part, Role::sample);
  }

  template <class Items>
  void attach(const std::string& name, hid_t type, const Items& items, bool is_column = false) {
    const auto is_in_the_way = [&](const FieldPart& part) { return (part.path + "/").starts_with("/" + name + "/"); };
    if (std::ranges::any_of(parts_, is_in_the_way)) return;
    detail::Indices shape{std::ssize(items)};
    if (is_column) shape.push_back(1);
    hdf5_->add(name, type, shape, shape);
    hdf5_->write(name, detail::whole(shape), items.data());
    hdf5_->release(name);
  }

  void attach_points(const MeshPoints& mesh) {
    const Index count = volume(mesh.size);
    const Index at_once = std::min<Index>(count, 1 << 16);
    hdf5_->add(MeshPoints::data_set, mesh.fits_float ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE, {count, 3}, {at_once, 3});
    for (Index first = 0; first < count; first += at_once) {
      const Range part{.first = first, .count = std::min(at_once, count - first)};
      const std::vector<double> wide = mesh.at(part);
      const std::vector<float> narrow(wide.begin(), wide.end());
      hdf5_->write(MeshPoints::data_set, {{.first = first, .count = part.count}, {.count = 3}},
                   mesh.fits_float ? static_cast<const void*>(narrow.data()) : wide.data());
    }
    hdf5_->release(MeshPoints::data_set);
  }

  template <class Value, class ValueOf>
  void write_part(const FieldPart& part, hid_t type, Index sample, const Box& box, const ValueOf& value_of) {
    const auto [slab, strides] = place_in(part, sample - part.first_sample, box, shape_.c);
    const detail::Indices counts = counts_of(slab);
    const detail::Bytes buffer(detail::product(counts) * sizeof(Value));
    auto* const values = buffer.as<Value>();
    // A long double has bytes that are no part of its value.
    if constexpr (std::is_same_v<Value, long double>) std::memset(values, 0, buffer.size);
    const detail::Hyperslab all = detail::whole(counts);
    for_each_run(all, detail::strides_of(counts), all, strides, [&](const detail::Run& run) {
      const Index first = part.first_channel + run.to;
      const Index channel = first % shape_.c;
      const bool is_one_channel = run.to_step % shape_.c == 0;
      for (Index i = 0; i < run.count; ++i) {
        const Index place = first + i * run.to_step;
        values[run.from + i * run.from_step] = value_of(Value(), place, is_one_channel ? channel : place % shape_.c);
      }
    });

    const auto lock = hdf5::lock();
    if (!hdf5_->has(part.path)) {
      Attributes attributes{{"axes", part.axes}};
      if (!part.series.empty()) attributes["whorl_series"] = part.series;
      hdf5_->add(part.path, type, part.shape, counts, attributes);
    }
    hdf5_->write(part.path, slab, values);
    unflushed_bytes_ += buffer.size;
    if (unflushed_bytes_ < 8 << 20) return;
    file_.start_writeback();
    unflushed_bytes_ = 0;
  }

  AtomicFile file_;
  Shape shape_;
  std::vector<FieldPart> parts_;
  FieldType type_;
  std::unique_ptr<detail::CheckedFile> hdf5_;
  std::vector<bool> written_;
  Index latest_sample_ = -1;
  std::size_t unflushed_bytes_ = 0;
};

FieldWriter::FieldWriter(const std::filesystem::path& path, const Shape& shape, std::vector<FieldPart> parts,
                         const Attributes& text, const Attachments& attachments, const FieldFileOptions& options)
    : file_(std::make_unique<File>(path, shape, std::move(parts), text, attachments, options)) {}

FieldWriter::~FieldWriter() = default;

void FieldWriter::write(Index sample, std::span<const float> channels_last) {
  write(sample, {.size = file_->shape().space()}, channels_last);
}

void FieldWriter::write(Index sample, const Box& box, std::span<const float> channels_last) {
  file_->write(sample, box, std::ssize(channels_last),
               [&](auto value, Index i, Index /*channel*/) { return static_cast<decltype(value)>(channels_last[i]); });
}

void FieldWriter::write_stored(Index sample, const Box& box, std::span<const StoredValue> values,
                               std::span<const StoredType> types) {
  require(std::ssize(types) == file_->shape().c, "Cannot write {} channels into samples of {}.", types.size(),
          file_->shape());
  if (file_->type() == FieldType::float32 && std::ranges::count(types, StoredType()) == std::ssize(types)) {
    file_->write(sample, box, std::ssize(values), [&](auto value, Index i, Index /*channel*/) {
      return static_cast<decltype(value)>(to_float(values[i]));
    });
    return;
  }
  file_->write(sample, box, std::ssize(values), [&](auto value, Index i, Index channel) {
    return physical_as<decltype(value)>(types[channel], values[i]);
  });
}

void FieldWriter::commit() { file_->commit(); }

std::optional<std::string> read_attachment(const std::filesystem::path& path, const std::string& name) {
  const hdf5::Reading reading(path);
  const Handle file = hdf5::open_file(path);
  const htri_t exists = H5Lexists(*file, name.c_str(), H5P_DEFAULT);
  if (exists == 0) return std::nullopt;
  const auto require_whole = [&](bool is_whole) {
    if (!is_whole) fail<InputError>("{} in {} is damaged: {}.", name, path.string(), hdf5::last_error());
  };
  require_whole(exists > 0);
  const Handle data_set(H5Dopen2(*file, name.c_str(), H5P_DEFAULT));
  require_whole(data_set.valid());
  const detail::Indices shape = hdf5::shape_of(*Handle(H5Dget_space(*data_set)));
  // No filter compresses more than this, so a damaged length takes no great amount of memory.
  constexpr std::uintmax_t best_ratio = 1032;
  require(shape.size() == 1 && H5Tget_size(*Handle(H5Dget_type(*data_set))) == 1 &&
              static_cast<std::uintmax_t>(shape[0]) / best_ratio <= std::filesystem::file_size(path),
          "{} in {} is damaged: it is no string of bytes.", name, path.string());
  std::string bytes(shape[0], '\0');
  require_whole(H5Dread(*data_set, H5T_NATIVE_UINT8, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()) >= 0);
  return bytes;
}

Attributes read_text_attributes(const std::filesystem::path& path) {
  const hdf5::Reading reading(path);
  const Handle file = hdf5::open_file(path);
  Attributes attributes;
  if (H5Aexists(*file, version_attribute) > 0) {
    const Handle attribute(H5Aopen(*file, version_attribute, H5P_DEFAULT));
    const Handle space(H5Aget_space(*attribute));
    int version = 0;
    require(H5Sget_simple_extent_npoints(*space) == 1 && H5Aread(*attribute, H5T_NATIVE_INT, &version) >= 0,
            "{} is damaged: its {} is not a number.", path.string(), version_attribute);
    const int latest =
        H5Lexists(*file, StoredBytes::stream, H5P_DEFAULT) > 0 ? detail::coded_format_version : format_version;
    require(version <= latest, "{} has format version {}, but this Whorl reads only up to {}. Update Whorl.",
            path.string(), version, latest);
    attributes[version_attribute] = std::to_string(version);
  }
  std::vector<std::string> names;
  const auto note = [](hid_t /*root*/, const char* name, const H5A_info_t*, void* found) -> herr_t {
    static_cast<std::vector<std::string>*>(found)->emplace_back(name);
    return 0;
  };
  if (H5Aiterate2(*file, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &names) < 0) {
    // Another program's attribute may have a type that is newer than this library, as h5py's booleans can be.
    const std::string cause = hdf5::last_error();
    require(!attributes.contains(version_attribute) && cause.find("checksum") == std::string::npos,
            "{} is damaged: {}.", path.string(), cause);
  }
  try {
    for (const std::string& name : names) {
      if (const detail::Attribute found = hdf5::attribute(*file, name); found.texts.size() == 1)
        attributes.emplace(name, found.text());
    }
  } catch (const InputError& cause) {
    fail<InputError>("{} is damaged: {}.", path.string(), cause.what());
  }
  if (!attributes.contains(version_attribute)) return attributes;
  for (const std::string& name : long_texts_in(*file, path))
    attributes.emplace(name, read_attachment(path, std::string(long_text_prefix) + name).value_or(""));
  return attributes;
}

}  // namespace whorl::io
