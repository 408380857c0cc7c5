// Writes decoded values into the files that they came from.
#pragma once

#include <whorl/io/restore/source_files.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/write/field_sink.h>

#include <map>
#include <memory>

namespace whorl::io::detail {

/// A sink that begins each file with its first value and finishes it with its last, so that few are open at once.
class RestoredFiles final : public FieldSink {
 public:
  struct Output {
    std::size_t file;  ///< The index in `SourceFiles::files`.
    std::filesystem::path path;
  };
  /// Gets each complete file, to commit it.
  using Finish = std::function<void(AtomicFile&)>;

  /// `sources` must outlive the sink. `archive` names their file in errors.
  RestoredFiles(const SourceFiles& sources, std::vector<Output> outputs, Finish finish, std::string archive);
  ~RestoredFiles() override;

  /// Returns the range of samples that these outputs need. The sink takes the first of them as its sample 0.
  static Range samples_for(const SourceFiles& sources, const std::vector<Output>& outputs);

  /// Rounds each value to the nearest that its file can store.
  void write(Index sample, const Box& box, std::span<const float> values) override;
  void write_stored(Index sample, const Box& box, std::span<const StoredValue> values,
                    std::span<const StoredType> types) override;
  void commit() override;

 private:
  class OpenFile;
  struct Destination {
    std::size_t output;
    std::size_t field;
  };

  const SourceFiles& sources_;
  std::vector<Output> outputs_;
  Finish finish_;
  std::string archive_;
  Index first_sample_;
  std::map<Index, std::vector<Destination>> by_first_sample_;
  std::map<std::size_t, std::unique_ptr<OpenFile>> open_;
  std::vector<bool> is_finished_;
};

}  // namespace whorl::io::detail
