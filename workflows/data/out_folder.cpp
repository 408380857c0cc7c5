#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/layouts/formats/zarr.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/restore/pieces.h>
#include <whorl/io/select/block.h>
#include <whorl/io/storage/array_reader.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/hash.h>
#include <whorl/io/support/known_contents.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/workflows/data/input_contents.h>
#include <whorl/workflows/data/out_folder.h>
#include <whorl/workflows/support/output_paths.h>
#include <whorl/workflows/support/text.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

namespace whorl::workflows {
namespace {

namespace fs = std::filesystem;

constexpr const char* origin_attribute = "made_from";
constexpr const char* source_attribute = "source_checksum";

/// Returns the folder that a path names, or the last one before a glob's first wildcard.
std::optional<fs::path> named_folder(const std::string& path) {
  if (io::detail::is_zarr(path)) return std::nullopt;
  if (fs::is_directory(path)) return plain_path(path);
  if (!io::detail::is_glob(path)) return std::nullopt;
  return plain_path("." / fs::path(path.substr(0, path.find_first_of("*?["))).parent_path());
}

fs::path root_of(const Words& files, const Words& paths) {
  fs::path root = plain_path(files.front()).parent_path();
  const auto widen_to = [&](const fs::path& path) {
    while (!lies_in(path, root)) root = root.parent_path();
  };
  for (const std::string& file : files) widen_to(plain_path(file));
  // A named folder counts even if all its files now lie in one subfolder, since other subfolders may come and go.
  for (const std::string& path : paths) {
    const std::optional<fs::path> folder = named_folder(path);
    if (folder && lies_in(root, *folder)) widen_to(*folder);
  }
  return root;
}

/// Returns each part's first file, and its samples.
std::pair<Words, std::vector<Range>> split_by_file(const io::Dataset& data) {
  std::map<std::string, Index> ends;  // of each file's samples
  for (const io::detail::Block& block : data.blocks()) {
    for (const io::detail::Field& field : block.fields) ends[field.array.file] = block.samples.end();
  }
  Words files;
  std::vector<Range> samples;
  Index end = 0;
  for (const io::detail::Block& block : data.blocks()) {
    if (block.samples.first >= end) {
      files.push_back(block.fields.front().array.file);
      samples.push_back({.first = block.samples.first});
    }
    samples.back().count += block.samples.count;
    for (const io::detail::Field& field : block.fields) end = std::max(end, ends[field.array.file]);
  }
  return {files, samples};
}

/// The output is HDF5, so its name must not suggest another format.
fs::path output_name(fs::path name, io::detail::FileFormat format) {
  if (const fs::path kind = name.extension(); format != io::detail::FileFormat::hdf5 || kind == ".mat" || kind == ".nc")
    name += ".h5";
  return name;
}

/// Version 1 hashed the settings, and the size and modification time of each input.
std::string version_1_origin(const FileJob& job, const std::string& settings_key) {
  io::Hash hash;
  hash.add(settings_key);
  for (const std::string& input : job.inputs) {
    const io::detail::FileStamp stamp = io::detail::stamp_of(input);
    hash.add(stamp.bytes);
    hash.add(stamp.modified);
  }
  return fmt::format("{:016x}", hash.value());
}

/// Hashes the settings and every byte of a job's inputs, since sizes and times can stay the same while contents change.
std::string origin_of(const FileJob& job, const std::string& settings_key) {
  io::Checksum sum;
  sum.add(settings_key);
  for (const std::string& input : job.inputs) sum.add(io::detail::KnownContents::learn(input).checksum);
  return sum.hex();
}

/// Hashes only the bytes of a job's inputs.
std::string source_checksum_of(const FileJob& job) { return origin_of(job, ""); }

void run_job(const FileJob& job, const fs::path& file, const std::string& settings_key) {
  io::detail::InputWatch watch;
  for (const std::string& input : job.inputs) watch.add(input, io::detail::KnownContents::learn(input).stamp);
  if (job.data) require_as_listed(*job.data);
  io::OutputScope::with_inputs([&] { watch.require_all_unchanged({}); },
                               [&] {
                                 job.write(file, {{origin_attribute, origin_of(job, settings_key)},
                                                  {source_attribute, source_checksum_of(job)}});
                               });
}

bool is_made_by(const FileJob& job, const fs::path& file, const std::string& settings_key) {
  try {
    auto attributes = io::read_text_attributes(file);
    const std::string stored = attributes[origin_attribute];
    if (stored.empty()) return false;
    if (attributes[io::detail::version_attribute] != "1") return stored == origin_of(job, settings_key);
    return std::ranges::any_of(job.version_1_keys(file),
                               [&](const std::string& key) { return stored == version_1_origin(job, key); });
  } catch (const InputError&) {
    return false;
  }
}

bool has_same_source(const FileJob& job, const fs::path& file) {
  try {
    return io::read_text_attributes(file)[source_attribute] == source_checksum_of(job);
  } catch (const InputError&) {
    return false;
  }
}

/// Refuses to replace a file that was made from other bytes than the job's. With `overwrite`, it refuses only the
/// output of another input that is gone, which has merely the same name.
void require_replaceable(const FileJob& job, const fs::path& file, const FolderPlan& plan, bool overwrite) {
  const fs::path& source = plan.added.sources.at(job.name);
  const auto listed = plan.earlier.sources.find(job.name);
  const bool is_listed = listed != plan.earlier.sources.end();
  const bool is_of_another = is_listed && listed->second != source;
  std::error_code absent;
  if (overwrite && (!is_of_another || fs::exists(listed->second, absent))) return;
  if (has_same_source(job, file)) return;
  std::string fault =
      "exists, and was not made from this input with these options. It may be the only copy of its data";
  if (is_of_another) {
    fault = fmt::format("was made from {}, and may be the only copy of that. {} would get the same name",
                        listed->second.string(), source.string());
  } else if (is_listed) {
    fault = fmt::format("was not made from this input as it is now, and may be the only copy of what {} held before",
                        source.string());
  }
  fail<InputError>("{} {}. Choose another {}, or move {} away.", file.string(), fault, "out"_option, file.string());
}

bool is_intact(const FileJob& job, const fs::path& file) {
  try {
    job.verify(file);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

/// Returns all ranks' numbers in ascending order.
std::vector<std::size_t> gather_numbers(const std::vector<std::size_t>& mine, const dist::Group& group) {
  std::vector<std::size_t> all;
  for (const std::string& text : group.all_gather(fmt::to_string(fmt::join(mine, " ")))) {
    std::istringstream stream(text);
    for (std::size_t number = 0; stream >> number;) all.push_back(number);
  }
  std::ranges::sort(all);
  return all;
}

}  // namespace

bool names_a_folder(const std::string& out) {
  std::error_code ignored;
  return out.ends_with('/') || fs::is_directory(out, ignored) ||
         (!fs::exists(out, ignored) && !fs::path(out).has_extension());
}

Option out_option(std::string& out, const std::string& data_set) {
  return path(
      "out", "FILE.h5|FOLDER/", out,
      fmt::format("A file gets {}, of shape (N, C, space...). A folder gets a file for each input file", data_set));
}

std::vector<fs::path> relative_names(const Words& files, const Words& paths) {
  const fs::path root = root_of(files, paths);
  std::vector<fs::path> names;
  for (const std::string& file : files) names.push_back(plain_path(file).lexically_relative(root));
  return names;
}

FolderPlan FolderPlan::of(const io::Dataset& data, const std::string& folder, const dist::Group& group) {
  FolderPlan plan{.earlier = OutputList::read(folder, group)};
  group.agree([&] {
    const auto [files, samples] = split_by_file(data);
    const std::vector<fs::path>& roots = plan.earlier.roots;
    const auto listed_root = std::ranges::find_if(roots, std::bind_front(lies_in, root_of(files, {})));
    const fs::path root = listed_root != roots.end() ? *listed_root : root_of(files, data.selection().paths);
    plan.added.roots = {root};
    std::map<fs::path, fs::path> listed_names;
    for (const auto& [name, source] : plan.earlier.sources) listed_names[source] = name;
    for (std::size_t i = 0; i < files.size(); ++i) {
      const fs::path source = plain_path(files[i]);
      const auto listed = listed_names.find(source);
      const FilePart& part = plan.parts.emplace_back(FilePart{
          .data = data.subset(samples[i]),
          .name = listed != listed_names.end() ? listed->second
                                               : output_name(source.lexically_relative(root),
                                                             data.subset(samples[i]).blocks().front().array().format)});
      require(part.data.has_one_extent(),
              "The samples in {} differ in size, and one output file holds one size. Choose some with {}.", files[i],
              "fields"_option);
      plan.added.sources[part.name] = source;
    }
  });
  return plan;
}

std::set<fs::path> OutFolder::require_apart_from(const Words& inputs) const {
  const fs::path folder = fs::weakly_canonical(plain_path(path));
  for (const std::string& named : input_paths) {
    require(!fs::is_directory(named) || !lies_in(folder, fs::weakly_canonical(plain_path(named))),
            "{} {} lies inside {}, which this command reads. Write to another folder.", "out"_option, path, named);
  }
  std::set<fs::path> canonical;
  if (!fs::exists(folder)) return canonical;
  for (const std::string& input : inputs) canonical.insert(fs::weakly_canonical(plain_path(input)));
  const auto is_inside = [&](const fs::path& input) { return lies_in(input, folder); };
  if (const auto inside = std::ranges::find_if(canonical, is_inside); inside != canonical.end()) {
    require(std::ranges::all_of(canonical, is_inside),
            "{} {} holds {}, which is an input of this command. Write to another folder.", "out"_option, path,
            inside->string());
  }
  return canonical;
}

OutFolder::Counts OutFolder::fill(const std::vector<FileJob>& jobs, const Context& context) const {
  const dist::Group& group = context.world;
  const io::OutputScope unless_within_one;  // It keeps the inputs' hashes, and many jobs may share a mesh.
  std::vector<std::size_t> mine;
  Words in_the_way;
  Words warnings;
  group.agree([&] {
    Words all_inputs;
    std::map<fs::path, const FileJob*> by_name;
    for (const FileJob& job : jobs) {
      all_inputs.insert(all_inputs.end(), job.inputs.begin(), job.inputs.end());
      const auto [other, is_new] = by_name.try_emplace(job.name, &job);
      require(is_new, "{} and {} would both become {}. Rename one.", other->second->inputs[0], job.inputs[0],
              job.name.string());
    }
    const std::set<fs::path> inputs = require_apart_from(all_inputs);
    ProgressMeter meter("Checking finished files", divide_up(std::ssize(jobs), group.size()));
    for (auto i = static_cast<std::size_t>(group.rank()); i < jobs.size(); i += group.size(), meter.advance()) {
      const fs::path file = path / jobs[i].name;
      const bool exists = fs::exists(file);
      require(!exists || !inputs.contains(fs::weakly_canonical(plain_path(file))),
              "{} is an input of this command. Write to another folder.", file.string());
      if (exists && !overwrite && is_made_by(jobs[i], file, settings_key)) {
        if (is_intact(jobs[i], file)) continue;
        warnings.push_back(fmt::format("Warning: {} is damaged, so it is written again.", file.string()));
      } else if (exists) {
        if (plan != nullptr) require_replaceable(jobs[i], file, *plan, overwrite);
        in_the_way.push_back(file);
      }
      mine.push_back(i);
    }
  });
  // This advice is safe only once every rank has found that all its files can be made again.
  group.agree([&] {
    if (overwrite || in_the_way.empty()) return;
    fail<InputError>(
        "{} exists, and was not made from this input with these options. Choose another {}, or replace the files with "
        "{}.",
        in_the_way.front(), "out"_option, "overwrite"_option);
  });
  say_together(warnings, context);
  if (plan != nullptr) group.on_root([&] { plan->added.add_to(path); });
  const std::vector<std::size_t> to_do = gather_numbers(mine, group);
  if (prepare && !to_do.empty()) io::OutputScope::with_inputs([] {}, [&] { prepare(to_do); });
  group.agree([&] {
    // With a single file, the job's own meters tell more.
    std::optional<ProgressMeter> meter;
    if (mine.size() > 1) meter.emplace("Writing files", std::ssize(mine));
    for (const std::size_t i : mine) {
      const fs::path file = path / jobs[i].name;
      make_out_folder(file.parent_path());
      run_job(jobs[i], file, settings_key);
      if (meter) meter->advance();
    }
  });
  return {.written = std::ssize(to_do), .skipped = std::ssize(jobs) - std::ssize(to_do)};
}

std::string OutFolder::summary(const Counts& counts) const {
  return fmt::format("Wrote {} into {}{}.", count_of(counts.written, "file"), path,
                     counts.skipped > 0 ? fmt::format(", and skipped {} that were finished", counts.skipped) : "");
}

void verify_fields(const fs::path& file) {
  io::detail::ArrayReader reader(/*masks=*/true, /*cache_bytes=*/1 << 26);
  std::vector<float> values;
  for (const io::detail::Array& array : io::detail::list_file(file).arrays) {
    require(array.defect.empty(), "Cannot read {}: {}.", array.title(), array.defect);
    if (array.ancillary) continue;
    io::detail::for_each_chunk_aligned_piece(array.shape, array.chunk, 1 << 22,
                                             [&](const io::detail::Hyperslab& piece) {
                                               values.resize(io::detail::product(counts_of(piece)));
                                               reader.read(array, piece, values.data());
                                             });
  }
}

void say_together(const Words& mine, const Context& context) {
  for (const std::string& lines : context.world.all_gather(fmt::to_string(fmt::join(mine, "\n")))) {
    std::istringstream stream(lines);
    for (std::string line; std::getline(stream, line);) context.say(line);
  }
}

std::string settings_key_of(const io::Selection& selection) {
  const io::RawLayout& raw = selection.raw;
  return fmt::format(
      "{} {} {} {} {} {}{}", selection.fields, selection.axes, selection.slice, selection.mask_invalid,
      selection.coordinates, selection.files,
      raw.shape.empty() ? "" : fmt::format(" {} {} {} {}", raw.shape, raw.type, raw.order, raw.offset.value_or(0)));
}

}  // namespace whorl::workflows
