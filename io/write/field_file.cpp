#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/layouts/hdf5_access.h>
#include <whorl/io/write/field_file.h>
#include <whorl/io/write/metadata_writer.h>

#include <algorithm>

namespace whorl::io {
namespace {

using detail::Role;
using hdf5::Handle;
using Attributes = std::map<std::string, std::string>;

using detail::format_version;
using detail::MetadataWriter;
using detail::version_attribute;

/// Detects a full disk or a file size limit before HDF5 does, since HDF5 crashes at exit after failing to close a file.
void try_out_room(AtomicFile& file, const Shape& shape, const std::vector<FieldPart>& parts,
                  const Attributes& text_attributes, const Attachments& attachments) {
  std::size_t metadata_bytes = std::size_t{1} << 14U;
  for (const auto& [name, numbers] : attachments.numbers) metadata_bytes += numbers.size() * sizeof(double);
  for (const auto& [name, bytes] : attachments.bytes) metadata_bytes += bytes.size();
  for (const FieldPart& part : parts) metadata_bytes += 1024 * (1 + std::ranges::count(part.path, '/'));
  for (const auto& [name, text] : text_attributes) metadata_bytes += 2 * (name.size() + text.size()) + 256;
  file.write_at(shape.size() * sizeof(float), std::vector<std::byte>(metadata_bytes));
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

FieldWriter::FieldWriter(const std::filesystem::path& path, const Shape& shape, std::vector<FieldPart> parts,
                         const Attributes& text, const Attachments& attachments)
    : file_(path), shape_(shape), parts_(std::move(parts)) {
  Index values = 0;
  for (const FieldPart& part : parts_) {
    require(fits(part, shape), "Cannot write {}: {} of {} does not fit samples of {}.", path.string(), part.path,
            detail::format_shape(part.shape), shape);
    values += detail::product(part.shape);
  }
  require(values == shape.size(), "Cannot write {}: its data sets do not add up to samples of {}.", path.string(),
          shape);
  try_out_room(file_, shape, parts_, text, attachments);
  written_.resize(shape.n);

  const auto lock = hdf5::lock();
  MetadataWriter metadata(file_, text);
  for (const FieldPart& part : parts_) {
    Attributes attributes{{"axes", part.axes}};
    if (!part.series.empty()) attributes["whorl_series"] = part.series;
    starts_.push_back(metadata.add_data_set(part.path, H5T_NATIVE_FLOAT, part.shape, attributes));
  }
  std::map<std::size_t, std::span<const std::byte>> attached;
  const auto attach = [&](const std::string& name, hid_t type, const auto& items) {
    const auto is_in_the_way = [&](const FieldPart& part) { return (part.path + "/").starts_with("/" + name + "/"); };
    if (std::ranges::none_of(parts_, is_in_the_way))
      attached[metadata.add_data_set(name, type, {std::ssize(items)})] = std::as_bytes(std::span(items));
  };
  for (const auto& [name, numbers] : attachments.numbers) attach(name, H5T_NATIVE_DOUBLE, numbers);
  for (const auto& [name, bytes] : attachments.bytes) attach(name, H5T_NATIVE_UINT8, bytes);
  metadata.close();
  for (const auto& [start, bytes] : attached) file_.write_at(start, bytes);
}

void FieldWriter::write(Index sample, const Box& box, std::span<const float> channels_last) {
  require(sample >= 0 && sample < shape_.n && std::ssize(channels_last) == volume(box.size) * shape_.c,
          "Cannot write {} values as sample {} of {}, whose shape is {}.", channels_last.size(), sample,
          file_.target().string(), shape_);
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const Index own = sample - parts_[i].first_sample;
    if (own >= 0 && own < count_of(parts_[i], Role::sample)) write_part(i, own, box, channels_last.data());
  }
  written_[sample] = true;
}

// The values bypass HDF5, so that writing them holds up no reader and failures keep their cause.
void FieldWriter::write_part(std::size_t index, Index sample, const Box& box, const float* values) {
  const FieldPart& part = parts_[index];
  detail::Hyperslab slab = detail::whole(part.shape);
  detail::Indices strides(slab.size());  // of the values that were given
  Index channel_stride = 1;
  Index space_stride = shape_.c;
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

  // Runs that follow one another in the file leave together.
  std::vector<float> pending;
  Index start = 0;
  const auto flush = [&] {
    file_.write_at(starts_[index] + start * sizeof(float), std::as_bytes(std::span(pending)));
    pending.clear();
  };
  for_each_run(slab, detail::strides_of(part.shape), detail::whole(counts_of(slab)), strides,
               [&](const detail::Run& run) {
                 for (Index i = 0; i < run.count; ++i) {
                   const Index place = run.from + i * run.from_step;
                   if (!pending.empty() && (place != start + std::ssize(pending) || pending.size() == 1U << 18U))
                     flush();
                   if (pending.empty()) start = place;
                   pending.push_back(values[part.first_channel + run.to + i * run.to_step]);
                 }
               });
  flush();
}

void FieldWriter::commit() {
  const auto missing = std::ranges::find(written_, false);
  if (missing != written_.end()) {
    fail("Cannot finish {}: sample {} was never written.", file_.target().string(), missing - written_.begin());
  }
  file_.commit();
}

Attributes read_text_attributes(const std::filesystem::path& path) {
  const auto lock = hdf5::lock();
  const Handle file = hdf5::open_file(path);
  Attributes attributes;
  if (H5Aexists(*file, version_attribute) > 0) {
    const Handle attribute(H5Aopen(*file, version_attribute, H5P_DEFAULT));
    const Handle space(H5Aget_space(*attribute));
    int version = 0;
    require(H5Sget_simple_extent_npoints(*space) == 1 && H5Aread(*attribute, H5T_NATIVE_INT, &version) >= 0,
            "{} is damaged: its {} is not a number.", path.string(), version_attribute);
    require(version <= format_version, "{} has format version {}, but this Whorl reads only up to {}. Update Whorl.",
            path.string(), version, format_version);
    attributes[version_attribute] = std::to_string(version);
  }
  const auto note = [](hid_t root, const char* name, const H5A_info_t*, void* found) -> herr_t {
    if (auto text = hdf5::text_attribute(root, name)) static_cast<Attributes*>(found)->emplace(name, std::move(*text));
    return 0;
  };
  if (H5Aiterate2(*file, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &attributes) < 0) {
    fail<InputError>("{} is damaged: {}.", path.string(), hdf5::last_error());
  }
  return attributes;
}

}  // namespace whorl::io
