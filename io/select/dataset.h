// A data set: the samples that a selection of fields makes from files.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/core/shard.h>
#include <whorl/io/select/normalization.h>
#include <whorl/io/support/raw_layout.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace whorl::io {

namespace detail {
struct Block;
class Digests;
struct Listing;
}  // namespace detail

/// How far the files of a selection are put together into series in time.
enum class Joining : std::uint8_t {
  series,         ///< Their times order them, and a time that a restart wrote again counts once.
  keeps_repeats,  ///< So too, but no sample is left out, as an archive needs.
  none,           ///< Each file is read as if it were the only one.
};

/// Says which data to read, and how to interpret it.
struct Selection {
  std::vector<std::string> paths;  ///< Files, folders or globs.
  /// The variables that become channels. If empty, they are detected from the files.
  std::vector<std::string> fields;
  /// A letter for each stored axis: t time, n sample, c component, z y x space. If empty, the files must say.
  std::string axes;
  std::string slice;  ///< A NumPy slice of the stored axes, such as ":,0:89,::2". If empty, everything is read.
  /// Reads invalid values (NaN, infinity, fill values and unwritten cells) as NaN, instead of refusing them.
  bool mask_invalid = false;
  Index cache_mib = 128;  ///< The size of the cache of decompressed chunks.
  /// The channels that are vector components, each with its axis, as in "u:x". If empty, the channels' names decide.
  std::vector<std::string> vectors;
  /// The data sets that hold the coordinates x, y and z. If empty, they are found by name.
  std::vector<std::string> coordinates;
  /// Whether successive files are "times" or "trajectories". If empty, their time coordinates decide. Without those,
  /// numbered files of one snapshot each are times.
  std::string files;
  RawLayout raw;                      ///< For the files that have no known format.
  Joining joining = Joining::series;  ///< For Whorl's own use.

  bool operator==(const Selection&) const = default;
};

/// The positions of the cells along each space axis. An axis is empty if the file has no coordinates for it.
using Coordinates = std::array<std::vector<double>, 3>;

/// Reads samples from files on demand. A Dataset is cheap to copy, and safe to read from several threads.
/// A read throws an InputError if its file has changed since the Dataset was made.
class Dataset {
 public:
  /// Reads names, shapes and times. It reads values only to tell a restart from another trajectory.
  explicit Dataset(const Selection& selection);
  /// For Whorl's own use: takes listings of the files that other ranks or an earlier run have made.
  Dataset(const Selection& selection, std::vector<detail::Listing> files);

  /// Returns the selection, with any detected fields and axes filled in.
  const Selection& selection() const;

  /// Returns sentences for the user on what was passed over, reordered, cut short or assumed.
  const std::vector<std::string>& notes() const;

  Index size() const { return range_.count; }
  /// Returns the number of space axes, 1 to 3. With fewer than three, an `Extent` starts with 1s.
  int dimensions() const;
  /// Returns the letters of the space axes in stored order, such as "zx".
  std::string space_letters() const;
  /// Returns the channels' names. A component has its stored index after the field's name: "p", "velocity[0]".
  const std::vector<std::string>& channels() const;

  /// Returns the file that holds the sample's first field.
  const std::string& file_of(Index sample) const;

  Extent extent(Index sample) const;
  /// Returns the size of the largest box that fits in every sample.
  Extent smallest_extent() const;
  bool has_one_extent() const;
  /// Returns the extent that all samples share. Throws an InputError if their extents differ.
  Extent common_extent() const;

  const Coordinates& coordinates(Index sample) const;

  /// Returns a view of a range of samples, which must not be empty.
  Dataset subset(Range samples) const;
  /// Returns the full data set from which this subset was taken.
  Dataset whole() const;

  /// Returns a short hash of the fields, axes, slice, shapes and of every selected value in the samples' arrays, but
  /// not of the files' paths or storage. The first call reads all of `whole()`, unless the user's cache knows those
  /// files. From then on, a file that is touched but keeps its values does not count as changed.
  std::string fingerprint() const;
  /// Returns whether a stored fingerprint, of any format version, is that of this data.
  bool has_fingerprint(const std::string& stored) const;

  /// Throws an InputError if any file of `whole()` has changed.
  void require_unchanged() const;

  /// Writes a box's `volume(box.size) * channels().size()` normalised values to `values`. An invalid value throws an
  /// InputError, or becomes NaN with `Selection::mask_invalid`.
  void read(Index sample, const Box& box, const Normalization& normalization, float* values,
            Order order = Order::channels_last) const;

  /// Returns a box's physical values in full precision, channels last. Stored NaN and infinity are passed through.
  std::vector<double> read_as_stored(Index sample, const Box& box) const;

  /// Passes a sample's physical values to `visit`, channels last and in full precision, a few megabytes at a time.
  void scan(Index sample, const std::function<void(std::span<const double>)>& visit) const;

  /// For Whorl's own use: the runs of samples that come from the same arrays, and this subset's range in `whole()`.
  std::span<const detail::Block> blocks() const;
  Range range() const { return range_; }
  /// Also for Whorl's own use: what `fingerprint` is made from, and the fingerprint that format version 1 stored.
  detail::Digests& digests() const;
  std::string version_1_fingerprint() const;
  /// Also for Whorl's own use: return this subset with other fields in `blocks`, or the whole data with its samples in
  /// another order. `origins` has each sample's number before that, and the last `moved` samples are those that were
  /// moved to the end.
  Dataset with_fields(std::vector<std::string> fields, std::vector<detail::Block> blocks) const;
  Dataset reordered(std::vector<detail::Block> blocks, std::vector<Index> origins, Index moved) const;
  /// Return the data before it was reordered, or null, and a sample's number there.
  const Dataset* unordered() const;
  Index origin_of(Index sample) const;
  Index moved_samples() const;

 private:
  struct State;

  Dataset(const Selection& selection, const Dataset& parent, std::vector<detail::Block> blocks);
  void set_blocks(std::vector<detail::Block> all);

  const detail::Block& block_of(Index sample) const;

  std::shared_ptr<State> state_;
  Range range_;
};

}  // namespace whorl::io
