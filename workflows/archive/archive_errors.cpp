#include <whorl/codec/archive/survey.h>
#include <whorl/io/select/stored_reader.h>
#include <whorl/workflows/archive/archive_errors.h>

#include <cmath>

namespace whorl::workflows {
namespace {

class ComparingSink final : public io::FieldSink {
 public:
  ComparingSink(const io::Dataset& data, nn::ErrorTable& table)
      : reader_(data), cells_(volume(data.extent(0))), table_(table) {}

  void write(Index sample, const io::Box& box, std::span<const float> values) override {
    compare(sample, box, [&](const io::StoredType& type, io::StoredValue truth, std::size_t i) {
      return values[i] - type.to_physical(truth);
    });
  }

  // An archive has the types of its source.
  void write_stored(Index sample, const io::Box& box, std::span<const io::StoredValue> values,
                    std::span<const io::StoredType> /*types*/) override {
    compare(sample, box, [&](const io::StoredType& type, io::StoredValue truth, std::size_t i) {
      // A double would round an integer of 64 bits by more than a tight bound.
      if (type.is_wide_integer()) return static_cast<double>(type.to_extended(values[i]) - type.to_extended(truth));
      return type.to_physical(values[i]) - type.to_physical(truth);
    });
  }

  void commit() override {}

 private:
  struct Unfinished {
    std::vector<nn::ErrorSums> channels;
    Index cells = 0;
  };

  template <class ErrorOf>
  void compare(Index sample, const io::Box& box, const ErrorOf& error_of) {
    const std::vector<io::StoredType>& types = reader_.types().of(sample);
    const std::vector<io::StoredValue> stored = reader_.read(sample, box);
    Unfinished& sums = unfinished_[sample];
    sums.channels.resize(types.size());
    for (std::size_t c = 0; c < types.size(); ++c) {
      nn::ErrorSums piece{.truth = codec::moments_of(stored, types, c)};
      for (std::size_t i = c; i < stored.size(); i += types.size()) {
        if (!types[c].is_valid(stored[i])) continue;
        const double difference = error_of(types[c], stored[i], i);
        const double error = std::isnan(difference) ? HUGE_VAL : std::abs(difference);
        piece.squared += error * error;
        piece.max_error = std::max(piece.max_error, error);
      }
      sums.channels[c].merge(piece);
    }
    sums.cells += volume(box.size);
    if (sums.cells < cells_) return;
    table_.add(nn::SampleErrors(std::move(sums.channels)));
    unfinished_.erase(sample);
  }

  io::StoredReader reader_;
  Index cells_;
  nn::ErrorTable& table_;
  std::map<Index, Unfinished> unfinished_;
};

}  // namespace

void ArchiveErrors::add(const std::string& file, const io::Dataset& data, const EncodedFile::Work& work) {
  const Archive archive(file);
  ComparingSink sink(data, table_);
  EncodedFile(archive, model_).decode({.count = data.size()}, work, &sink);
}

}  // namespace whorl::workflows
