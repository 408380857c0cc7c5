#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/workflows/archive/archive_reader.h>

#include <cstring>

namespace whorl::workflows {
namespace {

constexpr Index most_kept_values = Index{1} << 24;

/// Collects the one sample that plain latents decode to.
class SampleSink final : public io::FieldSink {
 public:
  explicit SampleSink(const Shape& shape) : values(shape.size()), shape_(shape) {}

  void write(Index sample, const io::Box& box, std::span<const float> floats) override {
    std::vector<io::StoredValue> stored(floats.size());
    std::ranges::transform(floats, stored.begin(), io::to_stored);
    write_stored(sample, box, stored, {});
  }

  void write_stored(Index /*sample*/, const io::Box& box, std::span<const io::StoredValue> tile,
                    std::span<const io::StoredType> /*types*/) override {
    const Index length = box.size[2] * shape_.c;
    for (Index row = 0; row < box.size[0] * box.size[1]; ++row) {
      const Index place =
          shape_.offset(0, box.origin[0] + row / box.size[1], box.origin[1] + row % box.size[1], box.origin[2]);
      std::ranges::copy(tile.subspan(row * length, length), &values[place]);
    }
  }

  void commit() override {}

  std::vector<io::StoredValue> values;

 private:
  Shape shape_;
};

/// Returns the positions in a sorted list of the indices that lie in a range.
Range positions_in(const std::vector<Index>& indices, Range range) {
  const Index first = std::ranges::lower_bound(indices, range.first) - indices.begin();
  return {.first = first, .count = std::ranges::lower_bound(indices, range.end()) - indices.begin() - first};
}

std::array<Range, 3> positions_in(const ArchiveReader::Part& part, const io::Box& box) {
  return each_axis([&](int axis) { return positions_in(part.cells[axis], {box.origin[axis], box.size[axis]}); });
}

void require_within(const std::vector<Index>& indices, Index length, bool must_be_sorted = true) {
  require(std::ranges::all_of(indices, [&](Index index) { return index >= 0 && index < length; }) &&
              (!must_be_sorted || std::ranges::is_sorted(indices)),
          "The indices must not decrease, and must lie in 0:{}.", length);
}

}  // namespace

ArchiveReader::ArchiveReader(const std::string& file, const std::string& run)
    : archive_(file),
      models_(run, Device::cpu(), nn::Precision::fp32),
      model_(models_.find(archive_)),
      file_(archive_, model_),
      sources_(archive_.sources()),
      grid_{.field = file_.fields().space(), .block = file_.fields().space()} {
  // A user may have put other latents into a copy of the file.
  if (sources_ && sources_->shape != file_.fields()) sources_.reset();
  if (const std::optional<codec::CodedFile>& stream = archive_.stream()) grid_ = stream->manifest().grid;
  while (grid_.samples() < file_.fields().n) grid_.group_starts.push_back(grid_.samples() + 1);
}

std::vector<codec::Frames> ArchiveReader::decode(std::span<const Index> numbers, bool as_stored) const {
  if (const std::optional<codec::CodedFile>& stream = archive_.stream()) return stream->decode_blocks(model_, numbers);
  std::vector<codec::Frames> blocks;
  for (const Index sample : numbers) {
    SampleSink sink(file_.fields().with_samples(1));
    file_.decode({.first = sample, .count = 1}, {.types = as_stored && sources_ ? &sources_->types : nullptr}, &sink);
    blocks.emplace_back().push_back(std::move(sink.values));
  }
  return blocks;
}

void ArchiveReader::copy(const Decoded& block, const Part& part, std::span<std::byte> values) const {
  const io::Box box = grid_.box_of(block.number);
  const Range own = grid_.samples_of(block.number);
  const Shape from = Shape::of(1, box.size, file_.fields().c);
  const Shape to =
      Shape::of(std::ssize(part.samples), each_axis([&](int axis) { return std::ssize(part.cells[axis]); }),
                std::ssize(part.channels));
  std::vector<io::StoredType> types(from.c, {.bytes = physical_bytes()});
  if (const std::optional<codec::CodedFile>& stream = archive_.stream()) {
    types = stream->manifest().types.of(own.first);
  } else if (part.as_stored && sources_) {
    types = sources_->types.of(own.first);
  }
  const int width = part.as_stored ? types[part.channels.front()].bytes : physical_bytes();
  require(std::ssize(values) == to.size() * width, "The array has {} bytes, but that part has {}.", values.size(),
          to.size() * width);
  const auto converted = [&](const io::StoredType& type, io::StoredValue value) -> io::StoredValue {
    if (part.as_stored) return type.is_gap(value) ? type.from_physical(NAN) : value;
    const double physical = type.to_physical(value);
    return width == 4 ? io::to_stored(static_cast<float>(physical)) : std::bit_cast<io::StoredValue>(physical);
  };

  const Range samples = positions_in(part.samples, own);
  const auto [deep, high, wide] = positions_in(part, box);
  for (Index n = samples.first; n < samples.end(); ++n) {
    const std::vector<io::StoredValue>& frame = block.frames[part.samples[n] - own.first];
    for (Index row = 0; row < deep.count * high.count; ++row) {
      const auto [d, h] = std::pair(deep.first + row / high.count, high.first + row % high.count);
      const Index start = from.offset(0, part.cells[0][d] - box.origin[0], part.cells[1][h] - box.origin[1], 0);
      std::byte* next = &values[to.offset(n, d, h, wide.first) * width];
      for (Index w = wide.first; w < wide.end(); ++w) {
        for (const Index c : part.channels) {
          const io::StoredValue value =
              converted(types[c], frame[start + (part.cells[2][w] - box.origin[2]) * from.c + c]);
          // A copy of a fixed size is a single instruction.
          width == 4 ? std::memcpy(next, &value, 4) : std::memcpy(next, &value, width);
          next += width;
        }
      }
    }
  }
}

void ArchiveReader::read(const Part& part, std::span<std::byte> values) {
  const Shape& shape = file_.fields();
  require_within(part.samples, shape.n);
  require_within(part.channels, shape.c, /*must_be_sorted=*/false);
  for (int axis = 0; axis < 3; ++axis) require_within(part.cells[axis], shape.space()[axis]);
  if (values.empty() || part.samples.empty() || part.channels.empty()) return;

  const bool kind = part.as_stored && !archive_.stream();  // A stream's blocks serve both kinds.
  std::vector<Index> missing;
  const Range blocks = grid_.blocks_of({part.samples.front(), part.samples.back() + 1 - part.samples.front()});
  for (Index number = blocks.first; number < blocks.end(); ++number) {
    const auto is_empty = [](Range range) { return range.count == 0; };
    if (is_empty(positions_in(part.samples, grid_.samples_of(number))) ||
        std::ranges::any_of(positions_in(part, grid_.box_of(number)), is_empty))
      continue;
    const auto kept = std::ranges::find_if(
        recent_, [&](const Decoded& block) { return block.number == number && block.as_stored == kind; });
    kept != recent_.end() ? copy(*kept, part, values) : missing.push_back(number);
  }

  ProgressMeter meter("Decoding", std::ssize(missing));
  const Index round = grid_.round(shape.c, kernels::cpu::max_workers());
  for (std::span<const Index> left = missing; !left.empty();) {
    const std::span<const Index> numbers = left.first(std::min(round, std::ssize(left)));
    left = left.subspan(numbers.size());
    for (std::size_t i = 0; codec::Frames& frames : decode(numbers, kind))
      copy(recent_.emplace_front(Decoded{numbers[i++], kind, std::move(frames)}), part, values);
    Index kept = 0;
    recent_.remove_if([&](const Decoded& block) {
      return std::exchange(kept, kept + std::ssize(block.frames) * std::ssize(block.frames.front())) > most_kept_values;
    });
    meter.advance(std::ssize(numbers));
  }
}

}  // namespace whorl::workflows
