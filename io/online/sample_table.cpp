#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/online/sample_table.h>
#include <whorl/io/online/unpacking.h>
#include <whorl/io/storage/array_reader.h>

#include <map>

namespace whorl::io {
namespace detail {

struct TableRows {
  std::mutex mutex;
  std::vector<Sample> samples;

  Sample at(Index row) {
    const std::scoped_lock lock(mutex);
    return samples.at(row);
  }
};

namespace {

constexpr NumberType float_type{.kind = NumberType::Kind::floating, .bytes = sizeof(float)};

/// An Array is plain data that names where its values are. This is to tables what the file system is to files.
class Directory {
 public:
  static Directory& get() {
    static Directory directory;
    return directory;
  }

  Stamp enter(const std::shared_ptr<TableRows>& rows) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(tables_, [](const auto& entry) { return entry.second.expired(); });
    tables_[++entered_] = rows;
    return {.bytes = -1, .modified = entered_};
  }

  std::shared_ptr<TableRows> find(const Stamp& stamp) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<TableRows> rows = tables_[stamp.modified].lock();
    if (!rows) fail("These samples of the stream are no longer in memory.");
    return rows;
  }

 private:
  std::mutex mutex_;
  std::map<Index, std::weak_ptr<TableRows>> tables_;
  Index entered_ = 0;
};

class Channel final : public OpenArray {
 public:
  explicit Channel(const Array& array)
      : rows_(Directory::get().find(array.stamp)),
        strides_(strides_of({array.shape.begin() + 1, array.shape.end()})),
        first_byte_(array.first_byte) {}

  void read(const Slab& slab, const Values& values) const override {
    const Slab box(slab.begin() + 1, slab.end());
    const Indices counts = counts_of(box);
    for (Index i = 0; i < slab[0].count; ++i) {
      const Sample sample = rows_->at(slab[0].first + i * slab[0].step);
      const std::byte* stored = std::as_bytes(std::span(*sample)).data() + first_byte_;
      for_each_run(box, strides_, whole(counts), strides_of(counts), [&](Run run) {
        run.to += i * product(counts);
        convert(float_type, stored, run, values);
      });
    }
  }

 private:
  std::shared_ptr<TableRows> rows_;
  Indices strides_;
  Index first_byte_;
};

Dataset dataset_of(const std::shared_ptr<TableRows>& rows, const SampleShape& shape, Selection reading) {
  reading.axes = sample_axes(reading.axes);
  Indices sizes{std::ssize(rows->samples)};
  sizes.insert(sizes.end(), shape.extent.end() - std::ssize(reading.axes), shape.extent.end());
  reading.axes.insert(reading.axes.begin(), 'n');
  for (Index c = std::ssize(reading.fields); c < shape.channels; ++c) reading.fields.push_back(fmt::format("c{}", c));

  Listing table{.file = "the stream", .stamp = Directory::get().enter(rows)};
  for (const std::string& name : reading.fields) {
    table.arrays.push_back({.file = table.file,
                            .path = name.starts_with('/') ? name : "/" + name,
                            .shape = sizes,
                            .axes = reading.axes,
                            .stamp = table.stamp,
                            .storage = Storage::c_order,
                            .type = float_type,
                            .first_byte = std::ssize(table.arrays) * volume(shape.extent) * float_type.bytes});
  }
  return {reading, {table}};
}

}  // namespace

bool is_in_memory(const Array& array) { return array.stamp.bytes < 0; }

std::unique_ptr<OpenArray> open_in_memory(const Array& array) { return std::make_unique<Channel>(array); }

}  // namespace detail

SampleTable::SampleTable(std::vector<Sample> samples, const SampleShape& shape, const Selection& reading)
    : rows_(new detail::TableRows{.samples = std::move(samples)}),
      dataset_(detail::dataset_of(rows_, shape, reading)) {}

void SampleTable::replace(Index row, Sample sample) {
  const std::scoped_lock lock(rows_->mutex);
  rows_->samples.at(row).swap(sample);
}

}  // namespace whorl::io
