#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/restore/source_files.h>
#include <whorl/io/support/input_watch.h>
#include <whorl/io/support/known_contents.h>
#include <whorl/workflows/data/input_contents.h>

#include <map>
#include <tuple>

namespace whorl::workflows {
namespace {

using io::detail::FileContents;
using io::detail::KnownContents;

/// Leaves out a large file of which little is selected, since its hash would take longer than the work.
std::vector<std::string> files_worth_hashing(const io::Dataset& data) {
  std::map<std::string, double> selected_bytes;
  for (const io::detail::Block& block : data.blocks()) {
    for (const io::detail::Field& field : block.fields) {
      const io::detail::Array& array = field.array;
      if (array.completeness == io::detail::Completeness::growing) continue;
      const auto bytes = static_cast<double>(io::detail::product(counts_of(field.selected())) * array.type.bytes);
      selected_bytes[array.file] += bytes;
      for (const std::string& source : array.sources)
        selected_bytes[source] += bytes / static_cast<double>(array.sources.size());
    }
  }
  constexpr double always_hashed = 16 << 20;
  constexpr double least_share = 0.1;
  std::vector<std::string> files;
  for (const auto& [file, selected] : selected_bytes) {
    const std::optional<io::detail::FileStamp> stamp = io::detail::input_stamp_if_any(file);
    if (stamp && static_cast<double>(stamp->bytes) <=
                     std::max(always_hashed / static_cast<double>(selected_bytes.size()), selected / least_share))
      files.push_back(file);
  }
  return files;
}

auto description_of(const io::detail::Array& array) {
  // NaN may be a fill value, and equals nothing.
  std::vector<std::uint64_t> fill_bits;
  fill_bits.reserve(array.fill_values.size());
  for (const double fill : array.fill_values) fill_bits.push_back(std::bit_cast<std::uint64_t>(fill));
  return std::tuple(array.shape, array.axes, array.components, fill_bits, array.valid_min, array.valid_max, array.scale,
                    array.offset, array.storage, array.type.name(), array.first_byte, array.chunk, array.sources);
}

}  // namespace

void learn_contents(const io::Dataset& data, const dist::Group& group) {
  // The root chooses, because the ranks may see a file at different moments.
  std::string names;
  group.on_root([&] {
    for (const std::string& file : files_worth_hashing(data)) names += file + '\0';
  });
  names = group.broadcast(names);
  std::vector<std::string> files;
  for (std::size_t start = 0; start < names.size(); start += files.back().size() + 1) files.emplace_back(&names[start]);

  std::string mine;
  group.agree([&] {
    const Range part = group.shard().part_of(std::ssize(files));
    ProgressMeter meter("Hashing the files", part.count);
    for (Index i = part.first; i < part.end(); ++i, meter.advance()) {
      const FileContents contents = KnownContents::learn(files[i]);
      mine.append(reinterpret_cast<const char*>(&contents), sizeof(contents));
    }
  });
  auto file = files.begin();
  for (const std::string& bytes : group.all_gather(mine)) {
    for (std::size_t start = 0; start < bytes.size(); start += sizeof(FileContents)) {
      FileContents contents;
      bytes.copy(reinterpret_cast<char*>(&contents), sizeof(contents), start);
      KnownContents::add(*file++, contents);
    }
  }
  group.on_root([&] { require_as_listed(data); });
}

void require_as_listed(const io::Dataset& data) {
  for (const io::detail::Source& source : io::detail::sources_of(data)) {
    const std::optional<io::detail::FileStamp> stamp = io::detail::input_stamp_if_any(source.file);
    const io::detail::FileStamp& listed = source.parts.front().field->array.stamp;
    if (source.format() == io::detail::FileFormat::raw) continue;  // the user has said how it is laid out
    // A read refuses any other difference.
    if (!stamp || *stamp == listed || stamp->bytes != listed.bytes || stamp->modified != listed.modified) continue;
    std::map<std::string, io::detail::Array> arrays;
    for (const io::detail::Array& array : io::detail::list_file(source.file).arrays) arrays[array.path] = array;
    for (const io::detail::Source::Part& part : source.parts) {
      if (description_of(arrays[part.field->array.path]) == description_of(part.field->array)) continue;
      fail<io::detail::InputChanged>(
          "{} changed while it was in use: it was rewritten. Run the command again once nothing writes to it.",
          source.file);
    }
  }
}

}  // namespace whorl::workflows
