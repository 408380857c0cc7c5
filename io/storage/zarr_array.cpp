// An array of a Zarr store. Any thread reads and decodes its chunks.
#include <whorl/core/check.h>
#include <whorl/io/layouts/formats/zarr.h>
#include <whorl/io/layouts/formats/zarr_chunks.h>
#include <whorl/io/storage/array_reader.h>
#include <whorl/io/support/workers.h>

#include <atomic>
#include <filesystem>

namespace whorl::io::detail {
namespace {

class ZarrArray final : public OpenArray {
 public:
  ZarrArray(const Array& array, ArrayReader& reader)
      : array_(array),
        title_(array.title()),
        reader_(reader),
        checked_until_(array.stamp.changed),
        chunks_(zarr_folder_of(array), read_layout(), [this](const std::string& file) { require_unchanged(file); }) {}

  void read(const Hyperslab& slab, const Values& values) const override {
    const ZarrLayout& layout = chunks_.layout();
    const std::vector<Indices> corners = chunks_under(slab, layout.chunk);
    const Indices strides = strides_of(counts_of(slab));
    const NumberType fill_type{.kind = array_.type.kind, .bytes = array_.type.bytes};
    parallel_for(std::ssize(corners), [&](Index i) {
      const ChunkCache::Chunk chunk = reader_.cache().get(
          title_, corners[i], product(layout.chunk) * array_.type.bytes, [&]() -> ChunkCache::Chunk {
            std::optional<Bytes> bytes = chunks_.load(corners[i]);
            return bytes ? std::make_shared<const Bytes>(std::move(*bytes)) : nullptr;
          });
      const Overlap part = part_in_chunk(slab, corners[i], layout.chunk);
      for_each_run(part.in_box, layout.strides, part.in_slab, strides, [&](Run run) {
        if (!chunk) run.from = run.from_step = 0;
        convert(chunk ? array_.type : fill_type,
                chunk ? chunk->data.get() : reinterpret_cast<const std::byte*>(&layout.fill), run, values);
      });
    });
  }

 private:
  ZarrLayout read_layout() const {
    ZarrNode node = ZarrNode::read(zarr_folder_of(array_));
    if (!node.defect.empty() || node.layout.shape != array_.shape || node.layout.type.bytes != array_.type.bytes)
      fail<InputError>("{} changed while it was in use. Run the command again once nothing writes to it.", title_);
    return std::move(node.layout);
  }

  /// Looking at all of a store's files after each read would take too long. So only a chunk that is newer than the
  /// listing leads to that, or an absent chunk whose folder is.
  void require_unchanged(std::filesystem::path file) const {
    struct stat status{};
    while (stat(file.c_str(), &status) != 0 && file.native().size() > array_.file.size()) file = file.parent_path();
    const Index changed = stamp_from(status).changed;
    if (changed != 0 && changed <= checked_until_) return;
    reader_.watch().require_unchanged(array_.file);
    checked_until_ = changed;
  }

  Array array_;
  std::string title_;
  ArrayReader& reader_;
  mutable std::atomic<Index> checked_until_;
  ZarrChunks chunks_;
};

}  // namespace

std::unique_ptr<OpenArray> open_zarr(const Array& array, ArrayReader& reader) {
  return std::make_unique<ZarrArray>(array, reader);
}

}  // namespace whorl::io::detail
