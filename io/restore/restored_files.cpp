#include <whorl/core/check.h>
#include <whorl/io/restore/other_components.h>
#include <whorl/io/restore/packed_bytes.h>
#include <whorl/io/restore/restored_files.h>
#include <whorl/io/restore/skeleton_writer.h>

#include <algorithm>
#include <cstring>

namespace whorl::io::detail {

/// Values arrive in tiles of samples, while a file may store time last, or in compressed chunks that span many samples.
/// So they first go to a scratch file in the order of their arrival, and from there to the file in the order it likes.
class RestoredFiles::OpenFile {
 public:
  OpenFile(const SourceFiles& sources, const SourceFile& source, const std::filesystem::path& path,
           const std::string& archive)
      : sources_(sources),
        source_(source),
        archive_(archive),
        file_(path),
        scratch_(file_.scratch()),
        writer_(SkeletonWriter::open(file_, sources.skeleton(source, archive))) {
    Index bytes = 0;
    for (const SourceField& field : source.fields) {
      const StoredType& type = sources.types.of(field.first_sample)[field.first_channel];
      staged_.push_back({.field = field,
                         .type = type,
                         .strides = scratch_strides(field),
                         .first_byte = bytes,
                         .unwritten = writer_->prepare(as_restored(field), type)});
      missing_values_ += product(field.shape);
      bytes += product(field.shape) * type.bytes;
    }
  }

  /// `sample` counts from the field's first.
  void stage(std::size_t index, Index sample, const Box& box, std::span<const StoredValue> values, Index channels) {
    Staged& staged = staged_[index];
    const std::optional<Placement> place = placement_of(staged.field, sample, box, channels);
    if (!place) return;
    const Index width = staged.type.bytes;
    std::vector<std::byte> pending;  // runs that follow one another leave together
    Index start = 0;
    const auto flush = [&] {
      scratch_.write_at(staged.first_byte + start * width, pending);
      pending.clear();
    };
    const auto add = [&](Index position, Index from, Index count, Index step) {
      if (position * width != start * width + std::ssize(pending) || pending.size() >= 1U << 20U) flush();
      if (pending.empty()) start = position;
      pending.resize(pending.size() + count * width);
      std::byte* to = pending.data() + pending.size() - count * width;
      for (Index i = 0; i < count; ++i) {
        const StoredValue& value = values[staged.field.first_channel + from + i * step];
        staged.has_gaps |= staged.type.is_gap(value);
        std::memcpy(to + i * width, staged.type.is_gap(value) ? &staged.unwritten : &value, width);
      }
    };
    for_each_run(place->slab, staged.strides, whole(counts_of(place->slab)), place->strides, [&](const Run& run) {
      const Index together = run.from_step == 1 ? run.count : 1;
      for (Index i = 0; i < run.count; i += together)
        add(run.from + i * run.from_step, run.to + i * run.to_step, together, run.to_step);
    });
    flush();
    missing_values_ -= product(counts_of(place->slab));
  }

  bool is_complete() const { return missing_values_ == 0; }

  AtomicFile& finish() {
    const InputFile scratch(scratch_.temporary_path());
    const std::string components =
        source_.packed_components.empty() ? "" : unpack_bytes(source_.packed_components, archive_);
    std::string_view carried = components;
    for (const Staged& staged : staged_) {
      const auto read = [&](const Hyperslab& piece) { return read_staged(scratch, staged, piece); };
      writer_->write(as_restored(staged.field), staged.type,
                     join_components(staged.field, staged.type, {.read = read, .has_gaps = staged.has_gaps},
                                     staged.unwritten, carried, archive_));
    }
    writer_->close();
    return file_;
  }

 private:
  struct Staged {
    const SourceField& field;
    const StoredType& type;
    Indices strides;  ///< Of the field's axes in the scratch file.
    Index first_byte;
    StoredValue unwritten;
    bool has_gaps = false;
  };

  /// The part of a field that a box of a sample fills, and the stride of each of the field's axes in the box's values.
  struct Placement {
    Hyperslab slab;
    Indices strides;
  };

  static SourceField as_restored(SourceField field) {
    if (!field.whole_shape.empty()) field.shape = field.whole_shape;
    return field;
  }

  Indices scratch_strides(const SourceField& field) const {
    Indices strides(field.shape.size());
    Index stride = 1;
    for (const Role role : {Role::space, Role::channel, Role::sample}) {
      for (std::size_t axis = strides.size(); axis-- > 0;) {
        if (sources_.role_of_axis(field, axis) == role)
          strides[axis] = std::exchange(stride, stride * field.shape[axis]);
      }
    }
    return strides;
  }

  /// A field that lacks an axis was repeated along it, and takes only the first copy. The others return nothing.
  std::optional<Placement> placement_of(const SourceField& field, Index sample, const Box& box, Index channels) const {
    Placement place{.slab = whole(field.shape), .strides = Indices(field.shape.size())};
    Index channel_stride = 1;
    Index cell_stride = channels;
    for (int letter = static_cast<int>(sources_.axes.size()), space = 3; letter-- > 0;) {
      const auto axis = std::ranges::find(field.letters, letter) - field.letters.begin();
      const bool has_axis = axis < std::ssize(field.letters);
      const Role role = role_of(sources_.axes[letter]);
      if (role == Role::channel) {
        if (has_axis) place.strides[axis] = std::exchange(channel_stride, channel_stride * field.shape[axis]);
        continue;
      }
      StridedRange range{.count = 1};
      Index stride = 0;
      if (role == Role::sample) {
        range.first = std::exchange(sample, sample / field.counts[letter]) % field.counts[letter];
      } else {
        --space;
        range = {.first = box.origin[space], .count = box.size[space]};
        stride = std::exchange(cell_stride, cell_stride * range.count);
      }
      if (!has_axis && range.first > 0) return std::nullopt;
      if (!has_axis) continue;
      place.slab[axis] = range;
      place.strides[axis] = stride;
    }
    return place;
  }

  static std::vector<std::byte> read_staged(const InputFile& scratch, const Staged& staged, const Hyperslab& piece) {
    const Index width = staged.type.bytes;
    const Indices counts = counts_of(piece);
    std::vector<std::byte> values(product(counts) * width);
    std::vector<std::byte> row;
    for_each_run(piece, staged.strides, whole(counts), strides_of(counts), [&](const Run& run) {
      const Index together = run.from_step == 1 ? run.count : 1;
      for (Index first = 0; first < run.count; first += together) {
        const Index offset = staged.first_byte + (run.from + first * run.from_step) * width;
        std::byte* to = &values[(run.to + first * run.to_step) * width];
        if (run.to_step == 1) {
          scratch.read(offset, std::span(to, together * width));
          continue;
        }
        row.resize(together * width);
        scratch.read(offset, row);
        for (Index i = 0; i < together; ++i) std::memcpy(to + i * run.to_step * width, &row[i * width], width);
      }
    });
    return values;
  }

  const SourceFiles& sources_;
  const SourceFile& source_;
  const std::string& archive_;
  AtomicFile file_;
  AtomicFile scratch_;
  std::unique_ptr<SkeletonWriter> writer_;
  std::vector<Staged> staged_;
  Index missing_values_ = 0;
};

Range RestoredFiles::samples_for(const SourceFiles& sources, const std::vector<Output>& outputs) {
  Index first = std::numeric_limits<Index>::max();
  Index end = 0;
  for (const Output& output : outputs) {
    for (const SourceField& field : sources.files[output.file].fields) {
      first = std::min(first, field.first_sample);
      end = std::max(end, sources.samples_of(field).end());
    }
  }
  return {.first = first, .count = end - first};
}

RestoredFiles::RestoredFiles(const SourceFiles& sources, std::vector<Output> outputs, Finish finish,
                             std::string archive)
    : sources_(sources),
      outputs_(std::move(outputs)),
      finish_(std::move(finish)),
      archive_(std::move(archive)),
      first_sample_(samples_for(sources, outputs_).first),
      is_finished_(outputs_.size()) {
  for (std::size_t output = 0; output < outputs_.size(); ++output) {
    const std::vector<SourceField>& fields = sources.files[outputs_[output].file].fields;
    for (std::size_t field = 0; field < fields.size(); ++field)
      by_first_sample_[fields[field].first_sample].push_back({.output = output, .field = field});
  }
}

RestoredFiles::~RestoredFiles() = default;

void RestoredFiles::write(Index sample, const Box& box, std::span<const float> values) {
  const std::vector<StoredType>& types = sources_.types.of(first_sample_ + sample);
  std::vector<StoredValue> stored(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) stored[i] = types[i % types.size()].from_physical(values[i]);
  write_stored(sample, box, stored, types);
}

void RestoredFiles::write_stored(Index sample, const Box& box, std::span<const StoredValue> values,
                                 std::span<const StoredType> types) {
  sample += first_sample_;
  for (const auto& [output, index] : std::prev(by_first_sample_.upper_bound(sample))->second) {
    const SourceFile& source = sources_.files[outputs_[output].file];
    const Range samples = sources_.samples_of(source.fields[index]);
    if (sample >= samples.end() || is_finished_[output]) continue;
    std::unique_ptr<OpenFile>& file = open_[output];
    if (!file) {
      const std::filesystem::path& path = outputs_[output].path;
      std::error_code reported_by_the_file;
      std::filesystem::create_directories(path.parent_path(), reported_by_the_file);
      file = std::make_unique<OpenFile>(sources_, source, path, archive_);
    }
    file->stage(index, sample - samples.first, box, values, std::ssize(types));
    if (!file->is_complete()) continue;
    finish_(file->finish());
    open_.erase(output);
    is_finished_[output] = true;
  }
}

void RestoredFiles::commit() {
  const auto unfinished = std::ranges::find(is_finished_, false);
  if (unfinished != is_finished_.end())
    fail("Cannot finish {}: some values were never decoded.",
         outputs_[unfinished - is_finished_.begin()].path.string());
}

}  // namespace whorl::io::detail
