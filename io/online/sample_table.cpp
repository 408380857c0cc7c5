#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/online/sample_table.h>
#include <whorl/io/online/unpacking.h>
#include <whorl/io/storage/values.h>

#include <mutex>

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

/// One channel of all the table's samples, as an array of shape (samples, space...).
class Channel final : public OpenArray {
 public:
  Channel(std::shared_ptr<TableRows> rows, const Indices& space, Index channel)
      : rows_(std::move(rows)), strides_(strides_of(space)), first_byte_(channel * product(space) * float_type.bytes) {}

  void read(const Hyperslab& slab, const Values& values) const override {
    const Hyperslab box(slab.begin() + 1, slab.end());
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
  const Indices space(shape.extent.end() - std::ssize(reading.axes), shape.extent.end());
  Indices sizes{std::ssize(rows->samples)};
  sizes.insert(sizes.end(), space.begin(), space.end());
  reading.axes.insert(reading.axes.begin(), 'n');
  for (Index c = std::ssize(reading.fields); c < shape.channels; ++c) reading.fields.push_back(fmt::format("c{}", c));

  Listing table{.file = "the stream"};
  for (const std::string& name : reading.fields) {
    table.arrays.push_back({.file = table.file,
                            .path = name.starts_with('/') ? name : "/" + name,
                            .shape = sizes,
                            .axes = reading.axes,
                            .storage = Storage::c_order,
                            .type = float_type,
                            .in_memory = std::make_shared<Channel>(rows, space, std::ssize(table.arrays))});
  }
  return {reading, {table}};
}

}  // namespace

}  // namespace detail

SampleTable::SampleTable(std::vector<Sample> samples, const SampleShape& shape, const Selection& reading)
    : rows_(new detail::TableRows{.samples = std::move(samples)}),
      dataset_(detail::dataset_of(rows_, shape, reading)) {}

void SampleTable::replace(Index row, Sample sample) {
  const std::scoped_lock lock(rows_->mutex);
  rows_->samples.at(row).swap(sample);
}

}  // namespace whorl::io
