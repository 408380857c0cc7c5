#include <fmt/ranges.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/layouts/formats/zarr.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/restore/source_files.h>
#include <whorl/io/select/listings.h>
#include <whorl/workflows/archive/omissions.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/data/output_list.h>
#include <whorl/workflows/support/text.h>

#include <map>
#include <set>
#include <sstream>

namespace whorl::workflows {
namespace {

using io::detail::Remark;

/// Returns the remarks of all ranks, each once, since many files may link to one mesh.
Remarks gather_remarks(const Remarks& mine, const dist::Group& group) {
  Remarks all;
  std::set<std::tuple<Remark::Kind, std::string, std::string>> seen;
  for (const std::string& bytes : group.all_gather(io::detail::pack_remarks(mine))) {
    for (const Remark& remark : io::detail::unpack_remarks(bytes, "A rank's message")) {
      if (seen.emplace(remark.kind, remark.file, remark.path).second) all.push_back(remark);
    }
  }
  return all;
}

/// The ranks share the files, and each gets all the remarks.
Remarks remarks_together(const std::vector<io::detail::Source>& sources, const dist::Group& group) {
  Remarks mine;
  group.agree([&] {
    const Range part = group.shard().part_of(std::ssize(sources));
    ProgressMeter meter("Looking through the files", part.count);
    for (Index i = part.first; i < part.end(); ++i, meter.advance())
      std::ranges::copy(remarks_on(sources[i]), std::back_inserter(mine));
  });
  return gather_remarks(mine, group);
}

std::string list_some(const Words& items, Index most) {
  const Index shown = std::min(most, std::ssize(items));
  const std::string text = fmt::to_string(fmt::join(items.begin(), items.begin() + shown, "; "));
  return shown == std::ssize(items) ? text : fmt::format("{}; and {} more", text, std::ssize(items) - shown);
}

/// Returns words such as "1 of 3 along c of ", or nothing if a whole array is meant.
std::string part_meant_by(const Remark& remark) {
  if (remark.kind == Remark::Kind::unreadable_attributes) return "the attributes of ";
  Words cuts;
  for (const auto& [axis, length, kept] : remark.cuts)
    cuts.push_back(fmt::format("{} of {} along {}", length - kept.count, length, axis));
  return cuts.empty() ? "" : fmt::format("{} of ", fmt::join(cuts, ", "));
}

Words name_omissions(const Remarks& remarks) {
  Words names;
  for (const Remark& remark : remarks) {
    if (!remark.is_omission()) continue;
    names.push_back(remark.path.empty() ? remark.file
                                        : fmt::format("{}{} in {}", part_meant_by(remark), remark.path, remark.file));
  }
  return names;
}

/// Names each array once, however many files have it. A numbered series counts as one array, so that it hides no other.
/// Whole files come last.
Words entries_for(const Remarks& remarks) {
  struct Total {
    const Remark* first;
    std::set<std::string> paths;
    std::set<std::string> files;
    double bytes = 0;
  };
  std::map<std::string, Total> by_pattern;
  for (const Remark& remark : remarks) {
    if (remark.path.empty()) continue;
    std::string pattern = remark.path;
    std::erase_if(pattern, [](char letter) { return letter >= '0' && letter <= '9'; });
    pattern += part_meant_by(remark);
    Total& total = by_pattern.try_emplace(pattern, Total{.first = &remark}).first->second;
    total.paths.insert(remark.path);
    total.files.insert(remark.file);
    total.bytes += remark.bytes;
  }
  Words entries;
  for (const auto& [pattern, total] : by_pattern) {
    const std::string paths = total.paths.size() <= 9
                                  ? fmt::to_string(fmt::join(total.paths, ", "))
                                  : fmt::format("{} and {} like it", total.first->path, total.paths.size() - 1);
    entries.push_back(fmt::format(
        "{}{} in {}{}{}", part_meant_by(*total.first), paths, total.first->file,
        total.files.size() > 1 ? " and " + count_of(std::ssize(total.files) - 1, "other file") : "",
        total.bytes > 0 ? fmt::format(" ({})", host::format_bytes(static_cast<std::size_t>(total.bytes))) : ""));
  }
  for (const Remark& remark : remarks) {
    if (remark.path.empty()) entries.push_back(remark.file);
  }
  return entries;
}

}  // namespace

Remarks files_left_out_of(const io::Dataset& data) {
  namespace fs = std::filesystem;
  Words files = io::detail::files_named_by(data.selection());
  for (const std::string& path : data.selection().paths) {
    if (io::detail::is_zarr(path)) continue;
    std::error_code ignored;
    for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied, ignored);
         entry != fs::recursive_directory_iterator(); entry.increment(ignored)) {
      if (io::detail::is_zarr(entry->path())) entry.disable_recursion_pending();
      const fs::path name = entry->path().filename();
      const bool is_whorls_own = name.extension() == ".whorl-lock" || name == OutputList::file_name;
      if (!entry->is_directory(ignored) && !is_whorls_own) files.push_back(entry->path());
    }
  }
  std::set<fs::path> seen;
  const auto is_known = [&](const std::string& file) {
    return !seen.insert(fs::absolute(file).lexically_normal()).second;
  };
  for (const io::detail::Source& source : io::detail::sources_of(data)) is_known(source.file);
  Remarks remarks;
  const auto add = [&](Remark::Kind kind, Words names) {
    std::erase_if(names, is_known);
    std::ranges::sort(names, io::detail::natural_less);
    for (const std::string& name : names) remarks.push_back({.kind = kind, .file = name});
  };
  add(Remark::Kind::linked_file, files_of(data));
  add(Remark::Kind::other_file, files);
  return remarks;
}

Words announce_omissions(const io::Dataset& data, bool wants_all_components, const Remarks& files,
                         const Context& context) {
  Remarks remarks = remarks_together(io::detail::sources_of(data, wants_all_components), context.world);
  remarks.insert(remarks.end(), files.begin(), files.end());
  const auto announce = [&](Remark::Kind kind, const std::string& before, const std::string& after) {
    Remarks of_kind = remarks;
    std::erase_if(of_kind, [&](const Remark& remark) { return remark.kind != kind; });
    if (of_kind.empty()) return;
    const Words entries = entries_for(of_kind);
    const bool are_files = of_kind.front().path.empty();
    context.say(fmt::format("{}: {}. {}", before, list_some(entries, are_files ? 20 : std::ssize(entries)), after));
  };
  announce(Remark::Kind::too_large, "Warning: the archive leaves out what is not encoded and too large to carry along",
           fmt::format("Keep the originals. To archive a field too, train a run that has it among its {}.",
                       "fields"_option));
  announce(Remark::Kind::too_sparse, "Warning: the archive leaves out what is too sparse to copy",
           "HDF5 would have to search millions of unwritten chunks for the written ones. Keep the originals.");
  const std::string components = "Warning: the archive leaves out the components that the model does not take";
  announce(Remark::Kind::components_too_large, components, "They are too large to carry along, so keep the originals.");
  announce(
      Remark::Kind::components_inexact, components,
      "They have a type such as long double, or are computed, so they cannot be copied exactly. Keep the originals.");
  announce(Remark::Kind::sliced, fmt::format("Note: the archive leaves out what {} cuts off", "slice"_option),
           "The restored files will lack that part.");
  announce(Remark::Kind::flexi_solution, "Warning: the archive leaves out FLEXI's own solution",
           "It holds the fields at uniform cell centres, from which FLEXI cannot restart.");
  announce(Remark::Kind::unreadable, "Warning: the archive leaves out what cannot be read",
           "It is damaged, needs a later HDF5 library or a filter, or has its values in a file that is not found. Keep "
           "the originals.");
  announce(Remark::Kind::unreadable_attributes, "Warning: the archive leaves out",
           "This HDF5 library cannot read some of them, so keep the originals.");
  announce(Remark::Kind::not_sliced,
           fmt::format("Note: {} cuts axes of one length differently, so these stay whole", "slice"_option),
           "They have no dimension scales that say along which axes they lie.");
  announce(Remark::Kind::carried_field, "Note: these are not encoded, but small enough to carry along unchanged",
           "They count as metadata.");
  announce(Remark::Kind::components_carried,
           "Note: the model does not take these components, so they are carried along unchanged",
           "They count as metadata.");
  announce(Remark::Kind::linked_file, "Warning: the archive leaves out the files that the fields link to",
           "The restored fields will hold the linked values themselves.");
  announce(Remark::Kind::other_file, "Warning: the archive leaves out the files from which no field is encoded",
           "Keep the originals.");
  return name_omissions(remarks);
}

void RecordedOmissions::add(const Archive& archive, const std::optional<io::detail::SourceFiles>& sources) {
  if (const std::optional<std::string> bytes = archive.attachment(attachment::left_out))
    std::ranges::copy(io::detail::unpack_remarks(*bytes, archive.file()), std::back_inserter(remarks_));
  if (!sources) return;
  for (const io::detail::SourceFile& file : sources->files) held_files_ += file.name + '\0';
}

RecordedOmissions::Summary RecordedOmissions::gather(const dist::Group& group) const {
  std::set<std::string> held;
  for (const std::string& names : group.all_gather(held_files_)) {
    std::istringstream stream(names);
    for (std::string name; std::getline(stream, name, '\0');) held.insert(name);
  }
  Remarks remarks = gather_remarks(remarks_, group);
  std::erase_if(remarks, [&](const Remark& remark) { return remark.path.empty() && held.contains(remark.file); });
  return {.all = name_omissions(remarks), .brief = list_some(entries_for(remarks), 10)};
}

Words RecordedOmissions::announce(const Context& context) const {
  const Summary summary = gather(context.world);
  if (!summary.all.empty())
    context.say(fmt::format("Warning: this was left out when the files were encoded, and cannot be restored: {}.",
                            summary.brief));
  return summary.all;
}

}  // namespace whorl::workflows
