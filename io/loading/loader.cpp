#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/core/profile.h>
#include <whorl/core/random.h>
#include <whorl/io/loading/condition_feed.h>
#include <whorl/io/loading/sample_order.h>
#include <whorl/io/loading/targets.h>
#include <whorl/io/select/subsample.h>
#include <whorl/io/support/checksum.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>
#include <utility>

namespace whorl::io {
namespace {

Extent checked_crop(const Dataset& data, const Extent& crop) {
  const auto fits = [&](const Extent& extent) { return std::ranges::equal(crop, extent, std::less_equal()); };
  const int shown = std::ranges::all_of(crop.begin(), crop.end() - data.dimensions(), [](Index n) { return n == 1; })
                        ? data.dimensions()
                        : 3;
  require(std::ranges::min(crop) > 0, "{} {} is empty. Give a positive size for each space axis.", "crop"_option,
          to_string(crop, shown));
  if (fits(data.smallest_extent())) return crop;
  Index sample = 0;
  while (fits(data.extent(sample))) ++sample;
  fail<InputError>("{} {} is larger than the samples in {}, which are {}. The largest crop that fits all is {}.",
                   "crop"_option, to_string(crop, shown), data.file_of(sample),
                   to_string(data.extent(sample), data.dimensions()),
                   to_string(data.smallest_extent(), data.dimensions()));
}

/// This rank's part of a box at the origin.
Box part_of(const Extent& whole, Shard part) {
  const int axis = split_axis(whole);
  require(whole[axis] >= part.count, "{} {} is too many for samples that are {} cells long.", "split-domain"_option,
          part.count, whole[axis]);
  Box box{.size = whole};
  box.origin[axis] = part.part_of(whole[axis]).first;
  box.size[axis] = part.part_of(whole[axis]).count;
  return box;
}

/// Checks the options, and returns the size of a sample or of its crop.
Extent checked_size(const Dataset& data, const LoaderOptions& options) {
  require(options.batch > 0, "{} must be at least 1, not {}.", "batch"_option, options.batch);
  require(options.epoch_size.value_or(1) > 0, "Loader: epoch_size must be at least 1.");
  for (const Shard shard : {options.shard, options.part}) {
    require(shard.index >= 0 && shard.index < shard.count, "There is no shard {} of {}.", shard.index, shard.count);
  }
  require(!options.task.has_numeric_targets() || (options.part.count == 1 && !options.metric),
          "Loader: a regression's targets are no fields, so they have no parts and no metric.");
  return options.crop ? checked_crop(data, *options.crop) : data.common_extent();
}

Shape largest_batch(const detail::Examples& examples, const Extent& size, const LoaderOptions& options) {
  return Shape::of(options.shard.part_of(std::min(options.batch, options.epoch_size.value_or(examples.size()))).count,
                   part_of(size, options.part).size, std::ssize(examples.data().channels()));
}

/// The numbers are rounded, since their last digits depend on how many ranks measured them.
std::string hash_of(const Normalization& normalization) {
  Checksum sum;
  for (std::size_t c = 0; c < std::min(normalization.offset.size(), normalization.scale.size()); ++c) {
    const double scale = normalization.scale[c];
    sum.add(fmt::format("{:.6g} {}", scale, std::round(1e5 * normalization.offset[c] / scale) + 0.0));
  }
  return sum.add(normalization.profile).hex();
}

/// The horizon is left out, since a run may go on through more of its own steps.
std::string pairing_of(const TaskSpec& task) {
  if (task.steps_in_time())
    return fmt::format("{} from {} frames at a stride of {}", task.name(), task.history, task.stride);
  if (task.filters_input())
    return fmt::format("{} with a sigma of {}, periodic {}", task.name(), task.sigma, task.periodic);
  if (!task.has_numeric_targets()) return task.name();
  return fmt::format("{} on {}, scaled as {}", task.name(), fmt::join(task.targets, ", "),
                     hash_of(task.target_normalization));
}

}  // namespace

/// Decides what each batch holds, and has a thread read the next while the caller works on this one.
class Loader::Pipeline {
 public:
  struct Position {
    Index epoch = 0;
    Index index = 0;

    bool operator==(const Position&) const = default;
  };

  Pipeline(Dataset data, Device device, LoaderOptions options)
      : data_(std::move(data)),
        options_(std::move(options)),
        size_(checked_size(data_, options_)),
        examples_(data_, options_.task),
        shape_(largest_batch(examples_, size_, options_)),
        order_(data_, options_.batch, options_.seed),
        collator_(detail::make_collator(examples_, shape_, device, options_)),
        conditions_(examples_, shape_, device, options_) {
    require(!is_masked() || options_.shard.count * options_.part.count == 1 || options_.sum_over_ranks,
            "Loader: masked data on several ranks needs sum_over_ranks.");
    for (const std::string& name : options_.numbers) numbers_.try_emplace(name, data_, std::vector{name});
  }

  ~Pipeline() { abandon_prefetch(); }

  Shape shape() const { return options_.task.input_shape(shape_); }
  Index batches_per_epoch() const { return (epoch_size() - 1) / options_.batch + 1; }

  DataIdentity identity() const {
    return {.fingerprint = data_.fingerprint() + examples_.conditions().fingerprint(),
            .description =
                fmt::format("{} samples of {} with the channels {}", data_.size(),
                            to_string(data_.smallest_extent(), data_.dimensions()), fmt::join(data_.channels(), ", ")),
            .normalization = hash_of(options_.normalization),
            .task = pairing_of(options_.task),
            .seed = std::to_string(options_.seed)};
  }

  Batch take(Position position) {
    require(position.epoch >= 0 && position.index >= 0 && position.index < batches_per_epoch(),
            "There is no batch {} in epoch {}: an epoch has {}.", position.index, position.epoch, batches_per_epoch());
    Batch batch;
    try {
      batch = fetch(position);
    } catch (const std::exception&) {
      if (is_masked()) sum_over_ranks(0);  // or the others would wait for this rank
      throw;
    }
    batch.global_samples = places_of(position).count;
    batch.global_values = is_masked()
                              ? sum_over_ranks(batch.global_values)
                              : options_.task.target_shape(Shape::of(batch.global_samples, size_, shape_.c)).size();
    if (options_.part.count > 1) batch.whole = size_;
    for (const auto& [name, table] : numbers_) batch.named[name] = rows_of(table, batch.input.device());
    conditions_.deliver(items_, batch);
    if (options_.shard.count * options_.part.count > 1) {
      batch.place(std::make_shared<BatchPart>(BatchPart{.samples = options_.shard.part_of(batch.global_samples),
                                                        .global_samples = batch.global_samples,
                                                        .domain_parts = options_.part.count}));
    }
    prefetch(position.index + 1 < batches_per_epoch() ? Position{.epoch = position.epoch, .index = position.index + 1}
                                                      : Position{.epoch = position.epoch + 1});
    return batch;
  }

 private:
  Index epoch_size() const { return options_.epoch_size.value_or(examples_.size()); }
  bool is_masked() const { return data_.selection().mask_invalid; }
  Index sum_over_ranks(Index mine) const { return options_.sum_over_ranks ? options_.sum_over_ranks(mine) : mine; }

  Tensor rows_of(const detail::Targets& table, Device device) const {
    std::vector<float> values;
    for (const detail::BatchItem& item : items_) std::ranges::copy(table.of(item.sample), std::back_inserter(values));
    return Tensor::from_values({.n = std::ssize(items_), .c = std::ssize(table.names())}, values, device);
  }

  Batch fetch(Position position) {
    if (prefetch_.valid() && prefetched_ == position) {
      prefetch_.get();
    } else {
      abandon_prefetch();
      read(position);
    }
    return collator_->deliver(items_);
  }

  /// The global batch's places in its epoch's order.
  Range places_of(Position position) const {
    const Index first = position.index * options_.batch;
    return {.first = first, .count = std::min(options_.batch, epoch_size() - first)};
  }

  /// Windows overlap, so no order keeps them to groups of samples that are stored together.
  Index shuffled(Index epoch, Index place) {
    if (!options_.task.steps_in_time()) return order_.at(epoch, place);
    return Random(options_.seed).fork("order").fork(epoch).shuffled(place, examples_.size());
  }

  Index example_at(Index pass, Index place) {
    if (options_.shuffle) return shuffled(pass, place);
    return epoch_size() < examples_.size() ? stratified_sample(examples_.size(), place, epoch_size()) : place;
  }

  detail::BatchItem item_of(Index epoch, Index example) const {
    const Index sample = examples_.sample(example);
    const Random random = Random(options_.seed).fork("crop").fork(epoch);
    const Geometry& symmetries = options_.augmentation;
    const Extent whole = data_.extent(sample);
    const Box part = part_of(size_, options_.part);
    detail::BatchItem item{
        .example = example, .sample = sample, .box = part, .in_crop = {.origin = part.origin, .size = size_}};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const Index places = symmetries.periodic[axis] ? whole[axis] : whole[axis] - size_[axis] + 1;
      item.mirrored[axis] = symmetries.symmetric[axis] && random.fork("mirror").fork(axis).below(sample, 2) == 1;
      Index& origin = item.box.origin[axis];
      if (item.mirrored[axis]) origin = size_[axis] - origin - part.size[axis];
      origin = (origin + random.fork(axis).below(sample, places)) % whole[axis];
    }
    return item;
  }

  std::vector<detail::BatchItem> items_at(Position position) {
    const Range places = places_of(position);
    const Range mine = options_.shard.part_of(places.count);
    std::vector<detail::BatchItem> items;
    for (Index place = places.first + mine.first; place < places.first + mine.end(); ++place) {
      // Each pass over the examples has an order and crops of its own.
      const Index pass = position.epoch * divide_up(epoch_size(), examples_.size()) + place / examples_.size();
      items.push_back(item_of(pass, example_at(pass, place % examples_.size())));
    }
    return items;
  }

  void read(Position position) {
    const Span span(Work::reading, "read a batch");
    collator_->read(items_ = items_at(position), abandoned_);
    conditions_.read(items_, abandoned_);
  }

  void prefetch(Position position) {
    prefetched_ = position;
    prefetch_ = std::async(std::launch::async, &Pipeline::read, this, position);
  }

  /// Also drops the prefetch's error, which belongs to a batch that nobody asked for.
  void abandon_prefetch() {
    abandoned_ = true;
    if (prefetch_.valid()) std::exchange(prefetch_, {}).wait();
    abandoned_ = false;
  }

  Dataset data_;
  LoaderOptions options_;
  Extent size_;  // of a sample or its crop
  detail::Examples examples_;
  Shape shape_;  // of a batch that has one frame of each example
  detail::SampleOrder order_;
  std::unique_ptr<detail::Collator> collator_;
  detail::ConditionFeed conditions_;
  std::map<std::string, detail::Targets> numbers_;
  std::vector<detail::BatchItem> items_;  // of the batch that was read last
  Position prefetched_;
  std::atomic<bool> abandoned_ = false;
  std::future<void> prefetch_;
};

Loader::Loader(Dataset data, Device device, LoaderOptions options)
    : pipeline_(std::make_unique<Pipeline>(std::move(data), device, std::move(options))) {}

Loader::Loader(Loader&&) noexcept = default;
Loader& Loader::operator=(Loader&&) noexcept = default;
Loader::~Loader() = default;

Shape Loader::shape() const { return pipeline_->shape(); }

Index Loader::batches_per_epoch() const { return pipeline_->batches_per_epoch(); }

DataIdentity Loader::identity() const { return pipeline_->identity(); }

Batch Loader::batch(Index epoch, Index index) { return pipeline_->take({.epoch = epoch, .index = index}); }

}  // namespace whorl::io
