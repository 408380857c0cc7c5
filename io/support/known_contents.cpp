#include <whorl/core/check.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/input_watch.h>
#include <whorl/io/support/known_contents.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <vector>

namespace whorl::io::detail {
namespace {

/// The contents that one file has had, in the order in which they were hashed.
using ContentsHistory = std::vector<FileContents>;

struct ContentsRegistry {
  static ContentsRegistry& get() {
    static ContentsRegistry registry;
    return registry;
  }

  std::mutex mutex;
  int users = 0;
  std::map<std::filesystem::path, ContentsHistory> files;
};

std::filesystem::path key_of_file(const std::string& file) {
  return std::filesystem::absolute(file).lexically_normal();
}

/// Reads the file again if its stamp changes meanwhile.
FileContents hash_contents(const std::string& file) {
  constexpr int most_tries = 8;
  for (int tries = 0; tries < most_tries; ++tries) {
    const FileStamp stamp = stamp_of(file);
    const std::uint64_t checksum = checksum_of_file(file);
    const FileStamp after = stamp_of(file);
    if (after == stamp) return {.stamp = stamp, .checksum = checksum};
    if (after.bytes != stamp.bytes) break;
  }
  fail<InputChanged>("{} changed while it was in use. Run the command again once nothing writes to it.", file);
}

std::optional<std::uint64_t> checksum_at(const ContentsHistory& history, const FileStamp& stamp) {
  const auto found = std::ranges::find(history, stamp, &FileContents::stamp);
  if (found != history.end()) return found->checksum;
  const FileStamp& first = history.front().stamp;
  if (stamp.bytes == first.bytes && stamp.modified == first.modified && stamp.changed < first.changed)
    return history.front().checksum;
  return std::nullopt;
}

}  // namespace

std::uint64_t checksum_of_file(const std::string& path) {
  if (std::filesystem::is_directory(path)) {
    Checksum sum;
    for (const std::string& member : all_below(path)) {
      if (stamp_if_any(member)) sum.add(member.substr(path.size())).add(checksum_of_file(member));
    }
    return sum.value();
  }
  const InputFile file(path);
  std::vector<std::byte> buffer(std::min(file.size(), std::size_t{1} << 20U));
  Checksum sum;
  for (std::size_t done = 0; done < file.size(); done += buffer.size()) {
    const std::span piece = std::span(buffer).first(std::min(buffer.size(), file.size() - done));
    file.read(done, piece);
    sum.add(piece);
  }
  return sum.value();
}

KnownContents::KnownContents() {
  ContentsRegistry& registry = ContentsRegistry::get();
  const std::scoped_lock lock(registry.mutex);
  ++registry.users;
}

KnownContents::~KnownContents() {
  ContentsRegistry& registry = ContentsRegistry::get();
  const std::scoped_lock lock(registry.mutex);
  if (--registry.users == 0) registry.files.clear();
}

FileContents KnownContents::learn(const std::string& file) {
  ContentsRegistry& registry = ContentsRegistry::get();
  const FileStamp stamp = stamp_of(file);
  if (const std::scoped_lock lock(registry.mutex); registry.files.contains(key_of_file(file))) {
    const FileContents& latest = registry.files[key_of_file(file)].back();
    if (latest.stamp == stamp) return latest;
  }
  const FileContents contents = hash_contents(file);
  add(file, contents);
  return contents;
}

void KnownContents::add(const std::string& file, const FileContents& contents) {
  ContentsRegistry& registry = ContentsRegistry::get();
  const std::scoped_lock lock(registry.mutex);
  if (registry.users > 0) registry.files[key_of_file(file)].push_back(contents);
}

bool KnownContents::are_same(const std::string& file, const FileStamp& before, const FileStamp& now) {
  if (before == now) return true;
  ContentsRegistry& registry = ContentsRegistry::get();
  const std::scoped_lock lock(registry.mutex);  // so that only one thread rereads the file
  const auto found = registry.files.find(key_of_file(file));
  if (found == registry.files.end() || before.bytes != now.bytes) return false;
  ContentsHistory& history = found->second;
  const std::optional<std::uint64_t> expected = checksum_at(history, before);
  if (!expected) return false;
  if (const std::optional<std::uint64_t> known = checksum_at(history, now)) return known == expected;
  try {
    return history.emplace_back(hash_contents(file)).checksum == expected;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace whorl::io::detail
