// Each data set has one file of 64-bit numbers: pairs of a key and a digest, and then the checksum of all those.
#include <whorl/core/check.h>
#include <whorl/io/select/digest_cache.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/checksum.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>

namespace whorl::io::detail {
namespace {

constexpr double least_cached_bytes = 32 << 20;
/// Raise this whenever the same file would give other values than before.
constexpr std::uint64_t reading_revision = 2;

/// Returns an empty path if the user has no home folder.
std::filesystem::path digest_folder() {
  const char* caches = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (caches != nullptr && *caches != '\0') return std::filesystem::path(caches) / "whorl/digests";
  return home != nullptr && *home != '\0' ? std::filesystem::path(home) / ".cache/whorl/digests" : "";
}

void add_selection(Checksum& sum, const Field& field) {
  sum.add(std::filesystem::absolute(field.array.file).lexically_normal().native()).add(field.array.path);
  for (const StridedRange& steps : field.selected()) sum.add(steps.first).add(steps.count).add(steps.step);
}

std::filesystem::path digest_file(std::span<const Field* const> fields) {
  Checksum name;
  for (const Field* field : fields) add_selection(name, *field);
  return digest_folder() / name.hex();
}

/// Finds the sources of sources, such as the files behind a virtual data set that is itself made of virtual ones.
class SourceFinder {
 public:
  void add(const std::vector<std::string>& sources, std::set<std::string>& files) {
    for (const std::string& source : sources) {
      std::error_code unknown;
      const std::string real = std::filesystem::weakly_canonical(source, unknown);
      if (files.insert(real).second) add(sources_in(real), files);
    }
  }

 private:
  const std::vector<std::string>& sources_in(const std::string& file) {
    const auto [entry, is_new] = known_.try_emplace(file);
    if (!is_new) return entry->second;
    try {
      for (const Array& array : list_file(file).arrays)
        entry->second.insert(entry->second.end(), array.sources.begin(), array.sources.end());
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): external storage is raw, and has no sources
    }
    return entry->second;
  }

  std::map<std::string, std::vector<std::string>> known_;
};

}  // namespace

std::vector<std::uint64_t> digest_keys(std::span<const Field* const> fields) {
  double bytes = 0;
  for (const Field* field : fields) {
    if (field->array.in_memory || field->array.completeness == Completeness::growing) return {};
    bytes += static_cast<double>(product(counts_of(field->selected())) * field->array.type.bytes);
  }
  if (bytes < least_cached_bytes || digest_folder().empty()) return {};

  const std::chrono::nanoseconds settled =
      std::chrono::system_clock::now().time_since_epoch() - std::chrono::seconds(2);
  SourceFinder finder;
  std::vector<std::uint64_t> keys;
  for (const Field* field : fields) {
    std::set<std::string> sources;
    finder.add(field->array.sources, sources);
    std::vector<FileStamp> stamps{field->array.stamp};
    for (const std::string& source : sources) stamps.push_back(stamp_if_any(source).value_or(FileStamp()));
    Checksum key;
    key.add(reading_revision);
    add_selection(key, *field);
    bool is_settled = true;
    for (const FileStamp& stamp : stamps) {
      key.add(stamp.bytes).add(stamp.modified).add(stamp.changed).add(stamp.inode);
      is_settled = is_settled && stamp.changed < settled.count();
    }
    keys.push_back(is_settled ? key.value() : 0);
  }
  return keys;
}

std::vector<std::uint64_t> cached_digests(std::span<const Field* const> fields, std::span<const std::uint64_t> keys) {
  std::vector<std::uint64_t> digests(fields.size());
  if (keys.empty()) return digests;
  const std::filesystem::path file = digest_file(fields);
  std::vector<std::uint64_t> numbers(2 * keys.size() + 1);
  try {
    InputFile(file).read(0, std::as_writable_bytes(std::span(numbers)));
  } catch (const InputError&) {
    return digests;
  }
  if (numbers.back() != checksum_of(std::as_bytes(std::span(numbers).first(2 * keys.size())))) return digests;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (keys[i] != 0 && numbers[2 * i] == keys[i]) digests[i] = numbers[2 * i + 1];
  }
  return digests;
}

void cache_digests(std::span<const Field* const> fields, std::span<const std::uint64_t> keys,
                   std::span<const std::uint64_t> digests) {
  namespace fs = std::filesystem;
  if (keys.empty()) return;
  std::vector<std::uint64_t> numbers;
  for (std::size_t i = 0; i < keys.size(); ++i) numbers.insert(numbers.end(), {keys[i], digests[i]});
  numbers.push_back(checksum_of(std::as_bytes(std::span(numbers))));
  try {
    fs::create_directories(digest_folder());
    for (const fs::directory_entry& entry : fs::directory_iterator(digest_folder())) {
      if (fs::file_time_type::clock::now() - entry.last_write_time() > std::chrono::days(90)) fs::remove(entry);
    }
    AtomicFile file(digest_file(fields));
    file.write_at(0, std::as_bytes(std::span(numbers)));
    file.commit();
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the next command reads the data again
  }
}

}  // namespace whorl::io::detail
