#include <whorl/core/check.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/layouts/hdf5/written_steps.h>
#include <whorl/io/select/field_reader.h>
#include <whorl/io/select/stored_reader.h>

#include <cmath>

namespace whorl::io {
namespace {

/// Adds those of the array's fill values that the type can hold.
void add_fill_values(const detail::Array& array, StoredType& type) {
  for (const double fill : array.fill_values) {
    const auto is_fill = [&](StoredValue value) { return type.to_number(value) == fill; };
    const bool is_known = std::ranges::any_of(array.exact_fills, is_fill);
    for (const StoredValue value :
         is_known ? array.exact_fills : std::vector{type.from_number(fill), type.from_number(-fill)}) {
      if (is_fill(value) && !type.is_missing(value)) type.fill_values.push_back(value);
    }
  }
}

/// Notes how the data set's type differs from the one in which it is read.
void read_limits_of_type(hid_t data_set, const detail::Array& array, StoredType& type) {
  const hdf5::Handle stored(H5Dget_type(data_set));
  type.is_discrete = H5Tget_class(*stored) == H5T_ENUM;
  if (array.type.kind != detail::NumberType::Kind::foreign) return;
  const bool is_floating = H5Tget_class(*stored) == H5T_FLOAT;
  std::size_t digits = H5Tget_precision(*stored);
  if (is_floating) H5Tget_fields(*stored, nullptr, nullptr, nullptr, nullptr, &digits);
  type.is_rounded = digits > 52;
  type.is_discrete = !is_floating || !type.is_rounded;
}

/// Describes arrays, keeping the latest file open for the next.
class TypeFinder {
 public:
  explicit TypeFinder(bool masks) : masks_(masks) {}

  StoredType type_of(const detail::Array& array) {
    require(std::isfinite(array.scale) && array.scale != 0 && std::isfinite(array.offset),
            "{} has the scale_factor {} and the add_offset {}, which cannot be undone. Repair them.", array.title(),
            array.scale, array.offset);
    StoredType type = detail::stored_type_of(array.type);
    type.scale = array.scale;
    type.offset = array.offset;
    type.marks_gaps = masks_ && array.storage == detail::Storage::hdf5;
    type.valid_min = array.valid_min;
    type.valid_max = array.valid_max;
    const hdf5::Reading reading(array.file);
    if (const hdf5::Handle data_set = open(array); data_set.valid()) {
      // Where nothing is unwritten, a value that equals the mark of a gap is an ordinary value.
      const detail::Indices chunk = hdf5::chunk_of(*hdf5::Handle(H5Dget_create_plist(*data_set)));
      if (type.marks_gaps && !chunk.empty()) type.marks_gaps = !detail::has_all_chunks(*data_set, array.shape, chunk);
      read_limits_of_type(*data_set, array, type);
    }
    add_fill_values(array, type);
    return type;
  }

 private:
  /// Returns an invalid handle for an array that is no HDF5 data set.
  hdf5::Handle open(const detail::Array& array) {
    if (array.in_memory || array.format != detail::FileFormat::hdf5 || array.storage == detail::Storage::flexi)
      return hdf5::Handle();
    if (std::exchange(path_, array.file) != array.file) file_ = hdf5::open_file(path_);
    hdf5::Handle data_set(H5Dopen2(*file_, array.path.c_str(), H5P_DEFAULT));
    if (!data_set.valid()) fail<InputError>("Cannot open {} any more: {}.", array.title(), hdf5::last_error());
    return data_set;
  }

  bool masks_;
  std::string path_;
  hdf5::Handle file_;
};

}  // namespace

StoredReader::StoredReader(Dataset data)
    : data_(std::move(data)),
      reader_(
          std::make_shared<detail::ArrayReader>(data_.selection().mask_invalid, data_.selection().cache_mib << 20)) {
  TypeFinder finder(reader_->masks());
  for (const detail::Block& block : data_.blocks()) {
    std::vector<StoredType> channels;
    for (const detail::Field& field : block.fields)
      channels.insert(channels.end(), field.components(), finder.type_of(field.array));
    types_.add(std::max<Index>(block.samples.first - data_.range().first, 0), std::move(channels));
  }
}

std::vector<StoredValue> StoredReader::read(Index sample, const Box& box) const {
  const Dataset one = data_.subset({.first = sample, .count = 1});
  const detail::Block& block = one.blocks().front();
  std::vector<StoredValue> values(volume(box.size) * block.channels);
  read_stored_values(*reader_, block, one.range().first - block.samples.first, box, values.data());
  return values;
}

}  // namespace whorl::io
