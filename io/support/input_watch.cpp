#include <whorl/core/check.h>
#include <whorl/io/support/input_watch.h>
#include <whorl/io/support/known_contents.h>

#include <filesystem>
#include <mutex>

namespace whorl::io::detail {
namespace {

[[noreturn]] void fail_changed(const std::string& file, const FileStamp& before, const std::optional<FileStamp>& now) {
  std::string how = "it was rewritten, replaced or touched";
  if (!now) how = "it was moved or removed";
  if (now && now->bytes != before.bytes) how = fmt::format("it had {} bytes, and has {}", before.bytes, now->bytes);
  fail<InputChanged>("{} changed while it was in use: {}. Run the command again once nothing writes to it.", file, how);
}

}  // namespace

void InputWatch::add(const std::string& file, std::optional<FileStamp> stamp) {
  if (const std::shared_lock lock(mutex_); files_.contains(file)) return;
  if (!stamp) stamp = input_stamp_if_any(file);
  if (!stamp) return;  // reading it says what is wrong
  const std::scoped_lock lock(mutex_);
  files_.try_emplace(file, Watched{.path = std::filesystem::absolute(file), .stamp = *stamp});
}

void InputWatch::require_unchanged(const std::string& file) const {
  const std::shared_lock lock(mutex_);
  const auto found = files_.find(file);
  if (found == files_.end()) return;
  const std::optional<FileStamp> now = input_stamp_if_any(found->second.path);
  if (!now || !KnownContents::are_same(found->second.path, found->second.stamp, *now))
    fail_changed(file, found->second.stamp, now);
}

void InputWatch::require_all_unchanged(const std::function<bool(const Stamps&)>& is_harmless) {
  const std::scoped_lock lock(mutex_);
  Stamps touched;
  for (const auto& [file, watched] : files_) {
    const std::optional<FileStamp> now = input_stamp_if_any(watched.path);
    if (!now || now->bytes != watched.stamp.bytes) fail_changed(file, watched.stamp, now);
    if (!KnownContents::are_same(watched.path, watched.stamp, *now)) touched[file] = *now;
  }
  if (touched.empty()) return;
  if (const auto& [file, now] = *touched.begin(); !is_harmless || !is_harmless(touched))
    fail_changed(file, files_.at(file).stamp, now);
  for (const auto& [file, stamp] : touched) files_.at(file).stamp = stamp;
}

}  // namespace whorl::io::detail
