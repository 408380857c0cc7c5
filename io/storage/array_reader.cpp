#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/storage/array_reader.h>
#include <whorl/io/storage/missing_values.h>
#include <whorl/io/storage/virtual_array.h>
#include <whorl/io/support/known_contents.h>

#include <algorithm>
#include <cmath>

namespace whorl::io::detail {
namespace {

constexpr std::size_t most_open = 32;

/// Whether a file's stamp tells after each read that the array is unchanged. A solver may still append to a growing
/// one, and a Zarr array checks the chunks that it reads.
bool is_checked_by_stamp(const Array& array) {
  return array.completeness != Completeness::growing && array.storage != Storage::zarr;
}

Array find_again(const Array& listed) {
  if (listed.format == FileFormat::raw) return listed;  // the user has said where its values lie
  Array array = find_array(listed.file, listed.path);
  if (listed.completeness == Completeness::cut_short && array.shape.size() == listed.shape.size())
    array.shape[0] = std::min(array.shape[0], listed.shape[0]);
  if (listed.nesting > 0) std::tie(array.scale, array.offset) = std::tie(listed.scale, listed.offset);
  return array;
}

}  // namespace

void ArrayReader::read(const Array& array, const Hyperslab& slab, const Values& values) {
  for (;; require_unchanged()) {
    try {
      const std::shared_lock lock(reading_);
      read_stored(array, slab, values);
      break;
    } catch (const InputChanged&) {
      continue;  // the files may only have been touched
    }
  }
  const Index count = product(counts_of(slab));
  if (std::holds_alternative<float*>(values)) {
    make_physical(array, slab, masks_, std::span(std::get<float*>(values), count));
  } else {
    make_physical(array, slab, masks_, std::span(std::get<double*>(values), count));
  }
}

void ArrayReader::read_stored(const Array& array, const Hyperslab& slab, const Values& values) {
  std::shared_ptr<const OpenArray> opened;
  try {
    opened = open(array);
    opened->read(slab, values);
  } catch (const InputError&) {
    require_unchanged(array, nullptr);  // a change explains the failure better than its symptom does
    throw;
  }
  require_unchanged(array, opened.get());
}

void ArrayReader::watch(const Array& array) {
  if (array.in_memory || array.completeness == Completeness::growing) return;
  watch_.add(array.file, array.stamp);
  for (const std::string& source : array.sources) watch_.add(source);
}

void ArrayReader::require_unchanged(const Array& array, const OpenArray* opened) const {
  if (!is_checked_by_stamp(array)) return;
  watch_.require_unchanged(array.file);
  // An assembled array has read only some of its sources, and those reads have made their own checks.
  if (array.sources.empty() || (opened != nullptr && is_assembled(*opened))) return;
  for (const std::string& source : array.sources) watch_.require_unchanged(source);
}

void ArrayReader::require_unchanged() {
  const std::scoped_lock no_reads(reading_);
  if (change_) std::rethrow_exception(change_);
  try {
    watch_.require_all_unchanged([&](const InputWatch::Stamps& touched) {
      // HDF5 would answer the test from what it remembers of a file that is still open.
      if (const std::scoped_lock lock(mutex_); !open_.empty()) open_.clear();
      cache_.clear();
      return is_harmless_ && is_harmless_(touched);
    });
  } catch (const InputChanged&) {
    change_ = std::current_exception();
    throw;
  }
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
  watch(listed);
  // A file that was replaced by one with the same values may store them elsewhere.
  Array array =
      !is_checked_by_stamp(listed) || KnownContents::are_same(listed.file, listed.stamp, stamp_of(listed.file))
          ? listed
          : find_again(listed);
  array.nesting = listed.nesting;
  require(array.shape == listed.shape, "{} changed from {} to {} while it was in use.", array.title(),
          format_shape(listed.shape), format_shape(array.shape));
  require(array.scale == listed.scale && array.offset == listed.offset, "{} was packed anew while it was in use.",
          array.title());
  // In the order of `Storage`.
  constexpr std::array openers{open_hdf5, open_plain, open_plain, open_flexi, open_zarr};
  return openers.at(static_cast<std::size_t>(array.storage))(array, *this);
}

std::vector<double> read_small_array(const Array& array) {
  std::vector<double> values(product(array.shape));
  if (!values.empty()) ArrayReader(/*masks=*/true, /*cache_bytes=*/0).read(array, whole(array.shape), values.data());
  return values;
}

}  // namespace whorl::io::detail
