#pragma once

#include <whorl/core/shape.h>
#include <whorl/core/shard.h>
#include <whorl/io/select/normalization.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace whorl::io {

namespace detail {
struct Block;
struct Listing;
}  // namespace detail

/// The flags that choose data, which docs/data.md describes.
struct Selection {
  std::vector<std::string> paths;
  std::vector<std::string> fields;  ///< If empty, those that the files plainly offer.
  std::string axes;                 ///< If empty, what the files say.
  std::string slice;                ///< If empty, everything.
  /// Reads NaN for NaN, infinity, fill values and what was never written, instead of refusing them.
  bool mask_invalid = false;
  Index cache_mib = 128;                 ///< Of decoded chunks.
  std::vector<std::string> vectors;      ///< Such as "u:x". If empty, what the channels' names say.
  std::vector<std::string> coordinates;  ///< The data sets for x, y and z. If empty, those whose names say so.
  std::string files;  ///< "times" or "trajectories". If empty, numbered files of one snapshot each are times.

  bool operator==(const Selection&) const = default;
};

/// Where the cells lie along each space axis. Empty for an axis of which the file does not say.
using Coordinates = std::array<std::vector<double>, 3>;

/// Samples in HDF5 or .npy files, read when asked for. Cheap to copy, and safe to read from several threads.
class Dataset {
 public:
  /// Reads no values, only names and shapes.
  explicit Dataset(const Selection& selection);
  /// For Whorl's own use: from what the files were found to hold, by other ranks or an earlier run.
  Dataset(const Selection& selection, std::vector<detail::Listing> files);

  /// With the fields and axes filled in.
  const Selection& selection() const;

  Index size() const { return range_.count; }
  /// How many space axes there are, 1 to 3. An `Extent` has leading 1s for the others.
  int dimensions() const;
  /// Their letters, in stored order: "zx".
  std::string space_letters() const;
  /// A field's name, followed by the stored index where it has components: "p", "velocity[0]".
  const std::vector<std::string>& channels() const;

  /// The file that holds the sample's first field.
  const std::string& file_of(Index sample) const;

  Extent extent(Index sample) const;
  /// The largest box that fits in every sample.
  Extent smallest_extent() const;
  bool has_one_extent() const;
  /// The extent of all samples, or an InputError if they differ.
  Extent common_extent() const;

  const Coordinates& coordinates(Index sample) const;

  /// Some of the samples, at least one.
  Dataset subset(Range samples) const;
  /// What this is a subset of.
  Dataset whole() const;

  /// A short hash of the fields, axes, slice, shapes and a spread of samples. Moving the files does not change it.
  std::string fingerprint() const;

  /// Fills `volume(box.size) * channels().size()` floats. A value that is invalid is an InputError, or NaN if masked.
  void read(Index sample, const Box& box, const Normalization& normalization, float* values,
            Order order = Order::channels_last) const;

  /// Physical values, channels last and unrounded. NaN and infinity come as they are stored.
  std::vector<double> read_as_stored(Index sample, const Box& box) const;

  /// Passes a sample's physical values to `visit`, channels last and unrounded, a few megabytes at a time.
  void scan(Index sample, const std::function<void(std::span<const double>)>& visit) const;

  /// For Whorl's own use: the runs of samples that come from the same arrays, and where this subset lies among theirs.
  std::span<const detail::Block> blocks() const;
  Range range() const { return range_; }

 private:
  struct State;

  const detail::Block& block_of(Index sample) const;

  std::shared_ptr<State> state_;
  Range range_;
};

}  // namespace whorl::io
