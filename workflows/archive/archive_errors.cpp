#include <whorl/io/select/stored_reader.h>
#include <whorl/workflows/archive/archive_errors.h>

#include <cmath>

namespace whorl::workflows {
namespace {

/// A double would round an integer of 64 bits by more than a tight bound.
long double exact_value(const io::StoredType& type, io::StoredValue value) {
  if (!type.is_integer() || type.is_missing(value)) return type.to_physical(value);
  const long double number = type.kind == io::StoredType::Kind::signed_integer
                                 ? static_cast<long double>(static_cast<std::int64_t>(value))
                                 : static_cast<long double>(value);
  return number * type.scale + type.offset;
}

class ComparingSink final : public io::FieldSink {
 public:
  ComparingSink(const io::Dataset& data, const io::Normalization& normalization, nn::ErrorTable& table,
                std::span<double> max_errors)
      : reader_(data),
        cells_(volume(data.extent(0))),
        normalization_(normalization),
        table_(table),
        max_errors_(max_errors) {}

  void write(Index sample, const io::Box& box, std::span<const float> values) override {
    compare(sample, box, [&](std::size_t i, std::size_t /*channel*/) { return values[i]; });
  }

  void write_stored(Index sample, const io::Box& box, std::span<const io::StoredValue> values,
                    std::span<const io::StoredType> types) override {
    compare(sample, box, [&](std::size_t i, std::size_t channel) { return exact_value(types[channel], values[i]); });
  }

  void commit() override {}

 private:
  struct Unfinished {
    nn::SampleErrors errors;
    Index cells = 0;
  };

  template <class Decoded>
  void compare(Index sample, const io::Box& box, const Decoded& decoded) {
    const std::vector<io::StoredType>& types = reader_.types().of(sample);
    const std::vector<io::StoredValue> stored = reader_.read(sample, box);
    std::vector<float> truths(stored.size(), NAN);
    std::vector<float> guesses(stored.size());
    for (std::size_t i = 0; i < stored.size(); ++i) {
      const std::size_t channel = i % types.size();
      const long double truth = exact_value(types[channel], stored[i]);
      if (!types[channel].is_valid(stored[i])) continue;
      const long double guess = decoded(i, channel);
      max_errors_[channel] = std::max(max_errors_[channel], static_cast<double>(std::abs(guess - truth)));
      const double offset = normalization_.offset.empty() ? 0 : normalization_.offset[channel];
      const double scale = normalization_.scale.empty() ? 1 : normalization_.scale[channel];
      truths[i] = static_cast<float>((truth - offset) / scale);
      guesses[i] = static_cast<float>((guess - offset) / scale);
    }
    const Unfinished begun{.errors = nn::SampleErrors(std::ssize(types), normalization_)};
    Unfinished& sums = unfinished_.try_emplace(sample, begun).first->second;
    sums.errors.add(truths, guesses);
    sums.cells += volume(box.size);
    if (sums.cells < cells_) return;
    table_.add(sums.errors);
    unfinished_.erase(sample);
  }

  io::StoredReader reader_;
  Index cells_;
  const io::Normalization& normalization_;
  nn::ErrorTable& table_;
  std::span<double> max_errors_;
  std::map<Index, Unfinished> unfinished_;
};

}  // namespace

void ArchiveErrors::add(const std::string& file, const io::Dataset& data, const EncodedFile::Work& work) {
  const Archive archive(file);
  ComparingSink sink(data, model_.normalization, table_, max_errors_);
  EncodedFile(archive, &model_).decode({.count = data.size()}, work, &sink);
}

nn::Evaluation ArchiveErrors::gather(const dist::Group& group) const {
  nn::Evaluation errors = table_.gather(group).front();
  const std::vector<double> all = group.all_gather(max_errors_);
  errors.overall.max_error = std::ranges::max(all);
  for (std::size_t c = 0; c < max_errors_.size(); ++c) {
    double& largest = errors.channels[c].max_error = 0;
    for (std::size_t i = c; i < all.size(); i += max_errors_.size()) largest = std::max(largest, all[i]);
  }
  return errors;
}

}  // namespace whorl::workflows
