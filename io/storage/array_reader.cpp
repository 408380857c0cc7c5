#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/storage/array_reader.h>

#include <algorithm>
#include <cmath>

namespace whorl::io::detail {
namespace {

constexpr std::size_t most_open = 32;

template <class Value>
void make_physical(const Array& array, const Hyperslab& slab, bool masks, std::span<Value> values) {
  for (const double fill : array.fill_values) {
    // The attribute may be wider than the values.
    const bool is_single = array.type.kind == NumberType::Kind::floating && array.type.bytes == 4;
    const double stored = is_single ? static_cast<float>(fill) : fill;
    for (Value& value : values) {
      if (value != stored) continue;
      if (!masks)
        ArrayReader::fail_at(array, index_at(slab, &value - values.data()), fmt::format("its fill value {:g}", fill));
      value = NAN;
    }
  }
  if (!array.is_packed()) return;
  for (Value& value : values) value = static_cast<Value>(value * array.scale + array.offset);
}

}  // namespace

void ArrayReader::read(const Array& array, const Hyperslab& slab, const Values& values) {
  read_stored(array, slab, values);
  std::visit([&](auto* first) { make_physical(array, slab, masks_, std::span(first, product(counts_of(slab)))); },
             values);
}

void ArrayReader::fail_at(const Array& array, const Indices& index, const std::string& what) {
  fail<InputError>("{} holds {} at index [{}]. Repair the data, or leave such cells out with {} or {}.", array.title(),
                   what, fmt::join(index, ", "), "mask-invalid"_option, "slice"_option);
}

void ArrayReader::leave_gap(const Array& array, const Hyperslab& slab, const Hyperslab& part, const Values& values,
                            const std::string& cause) const {
  if (masks_) {
    set_to_nan(part, slab, values);
    return;
  }
  Indices index;
  for (std::size_t axis = 0; axis < slab.size(); ++axis)
    index.push_back(slab[axis].first + part[axis].first * slab[axis].step);
  fail<InputError>("{} has no value at index [{}]: {}. Repair the data, or leave such cells out with {} or {}.",
                   array.title(), fmt::join(index, ", "), cause, "mask-invalid"_option, "slice"_option);
}

std::shared_ptr<const OpenArray> ArrayReader::open(const Array& array) {
  if (array.in_memory) return array.in_memory;
  const std::string title = array.title() + std::string(array.nesting, '+');
  const auto find = [&] {
    return std::ranges::find(open_, title, [](const auto& entry) -> const std::string& { return entry.first; });
  };
  std::unique_lock lock(mutex_);
  if (const auto found = find(); found != open_.end()) {
    open_.splice(open_.begin(), open_, found);
    return found->second;
  }
  lock.unlock();  // a shared file system is slow to open files, and the other threads need not wait
  std::shared_ptr<const OpenArray> opened = open_afresh(array);
  std::shared_ptr<const OpenArray> closing;
  const std::scoped_lock again(mutex_);
  if (find() != open_.end()) return opened;
  open_.emplace_front(title, opened);
  if (open_.size() > most_open) {
    closing = std::move(open_.back().second);
    open_.pop_back();
  }
  return opened;
}

std::unique_ptr<OpenArray> ArrayReader::open_afresh(const Array& listed) {
  Array array = stamp_of(listed.file) == listed.stamp ? listed : find_array(listed.file, listed.path);
  array.nesting = listed.nesting;
  // The array may have grown, as under a simulation that still appends to it.
  require(std::ranges::equal(array.shape, listed.shape, std::greater_equal()),
          "{} changed from {} to {} while it was in use.", array.title(), format_shape(listed.shape),
          format_shape(array.shape));
  require(array.scale == listed.scale && array.offset == listed.offset, "{} was packed anew while it was in use.",
          array.title());
  if (array.storage == Storage::hdf5) return open_hdf5(array, *this);
  return array.storage == Storage::flexi ? open_flexi(array, *this) : open_plain(array, *this);
}

}  // namespace whorl::io::detail
