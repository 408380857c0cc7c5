// Finds and decodes the chunks of one Zarr array.
#pragma once

#include <whorl/io/layouts/formats/zarr_metadata.h>

#include <mutex>

namespace whorl::io::detail {

/// Any thread may use it. Its errors name the damaged file.
class ZarrChunks {
 public:
  /// `after_read` is given the path of each file that was read, or that was found to be absent.
  ZarrChunks(std::string folder, ZarrLayout layout, std::function<void(const std::string&)> after_read = {});

  const ZarrLayout& layout() const { return layout_; }

  /// Returns the chunk whose first index is `corner`, or nothing if it is not stored.
  std::optional<Bytes> load(const Indices& corner) const;

  /// Returns all of an array of texts as UTF-8, in row-major order.
  std::vector<std::string> texts() const;

 private:
  std::string file_of(const Indices& corner) const;
  std::optional<Bytes> stored_in(const InputFile& file, const Indices& corner) const;
  std::shared_ptr<const Bytes> index_of(const InputFile& shard) const;
  Bytes decode(Bytes stored) const;
  std::size_t most_bytes() const;

  std::string folder_;
  ZarrLayout layout_;
  std::function<void(const std::string&)> after_read_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::shared_ptr<const Bytes>> indexes_;  // of the shards that were read lately
};

}  // namespace whorl::io::detail
