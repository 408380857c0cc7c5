#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/io/support/hash.h>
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

fs::path plain(const fs::path& path) {
  const fs::path whole = fs::absolute(path).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

bool holds(const fs::path& folder, const fs::path& path) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// Returns a hash that changes with the settings, and with the size or modification time of any input.
std::string origin_of(const FileJob& job, const std::string& settings_key) {
  io::Hash hash;
  hash.add(settings_key);
  for (const std::string& input : job.inputs) {
    const io::detail::FileStamp stamp = io::detail::stamp_of(input);
    hash.add(stamp.bytes);
    hash.add(stamp.modified);
  }
  return fmt::format("{:016x}", hash.value());
}

bool is_finished(const fs::path& file, const std::string& origin) {
  try {
    return io::read_text_attributes(file)[origin_attribute] == origin;
  } catch (const InputError&) {
    return false;
  }
}

/// Refuses an output folder among the inputs, where a later run would read the outputs as data. Returns the inputs'
/// canonical paths.
std::set<fs::path> require_apart(const std::string& out, const Words& paths, const std::vector<FileJob>& jobs) {
  const fs::path folder = fs::weakly_canonical(plain(out));
  for (const std::string& path : paths) {
    require(!fs::is_directory(path) || !holds(fs::weakly_canonical(plain(path)), folder),
            "{} {} lies inside {}, which this command reads. Write to another folder.", "out"_option, out, path);
  }
  std::set<fs::path> inputs;
  if (!fs::exists(folder)) return inputs;
  for (const FileJob& job : jobs) {
    for (const std::string& input : job.inputs) inputs.insert(fs::weakly_canonical(plain(input)));
  }
  const auto is_inside = [&](const fs::path& input) { return holds(folder, input); };
  if (const auto inside = std::ranges::find_if(inputs, is_inside); inside != inputs.end()) {
    require(std::ranges::all_of(inputs, is_inside),
            "{} {} holds {}, which is an input of this command. Write to another folder.", "out"_option, out,
            inside->string());
  }
  return inputs;
}

/// Passes on every rank's warnings, each of which ends in a newline. Only the root can reach the user.
void say_warnings(const std::string& mine, const Context& context) {
  for (const std::string& lines : context.world.all_gather(mine)) {
    std::istringstream stream(lines);
    for (std::string line; std::getline(stream, line);) context.say(line);
  }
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
  // A folder that the user named is the root, even if all its files now lie in one subfolder.
  fs::path root =
      paths.size() == 1 && fs::is_directory(paths[0]) ? plain(paths[0]) : plain(files.front()).parent_path();
  for (const std::string& file : files) {
    while (!holds(root, plain(file))) root = root.parent_path();
  }
  std::vector<fs::path> names;
  for (const std::string& file : files) names.push_back(plain(file).lexically_relative(root));
  return names;
}

std::vector<FilePart> split_by_file(const io::Dataset& data) {
  Words files;
  std::vector<Range> samples;
  for (const io::detail::Block& block : data.blocks()) {
    if (files.empty() || files.back() != block.fields.front().array.file) {
      files.push_back(block.fields.front().array.file);
      samples.push_back({.first = block.samples.first});
    }
    samples.back().count += block.samples.count;
  }
  const std::vector<fs::path> names = relative_names(files, data.selection().paths);
  std::vector<FilePart> parts;
  for (std::size_t i = 0; i < files.size(); ++i) {
    FilePart& part = parts.emplace_back(FilePart{.data = data.subset(samples[i]), .name = names[i]});
    require(part.data.has_one_extent(),
            "The samples in {} differ in size, and one output file holds one size. Choose some with {}.", files[i],
            "fields"_option);
    // The output is HDF5, so its name must not suggest another format.
    if (const fs::path kind = part.name.extension(); kind == ".npy" || kind == ".mat" || kind == ".nc")
      part.name += ".h5";
  }
  return parts;
}

std::vector<io::FieldPart> stored_layout(const io::Dataset& data) {
  std::vector<io::FieldPart> parts;
  for (const io::detail::Block& block : data.blocks()) {
    for (const io::detail::Field& field : block.fields) {
      io::FieldPart& part = parts.emplace_back(io::FieldPart{.path = field.array.path,
                                                             .first_sample = block.samples.first - data.range().first,
                                                             .first_channel = field.first_channel,
                                                             .series = field.array.series});
      for (int letter = 0; letter < std::ssize(block.letters); ++letter) {
        const auto own = std::ranges::find(field.axes, letter, &io::detail::Field::Axis::letter);
        if (block.letters[letter] == 'c' && own == field.axes.end()) continue;
        part.axes += block.letters[letter];
        part.shape.push_back(own != field.axes.end() ? own->steps.count : block.counts[letter]);
      }
      // A snapshot that was stored as a series of one.
      for (std::size_t axis = part.shape.size(); axis < field.axes.size(); ++axis) {
        part.axes.insert(0, "n");
        part.shape.insert(part.shape.begin(), 1);
      }
    }
  }
  return parts;
}

OutFolder::Counts OutFolder::fill(const std::vector<FileJob>& jobs, const Context& context) const {
  const dist::Group& group = context.world;
  std::vector<std::pair<const FileJob*, std::string>> mine;
  group.agree([&] {
    const std::set<fs::path> inputs = require_apart(path, input_paths, jobs);
    std::map<fs::path, const FileJob*> by_name;
    for (const FileJob& job : jobs) {
      const auto [other, is_new] = by_name.try_emplace(job.name, &job);
      require(is_new, "{} and {} would both become {}. Rename one.", other->second->inputs[0], job.inputs[0],
              job.name.string());
    }
    for (auto i = static_cast<std::size_t>(group.rank()); i < jobs.size(); i += group.size()) {
      const fs::path file = path / jobs[i].name;
      std::string origin = origin_of(jobs[i], settings_key);
      const bool exists = fs::exists(file);
      if (exists && !overwrite && is_finished(file, origin)) continue;
      require(!exists || !inputs.contains(fs::weakly_canonical(plain(file))),
              "{} is an input of this command. Write to another folder.", file.string());
      require(!exists || overwrite,
              "{} exists, and was not made from this input with these options. Choose another {}, or replace the "
              "files with {}.",
              file.string(), "out"_option, "overwrite"_option);
      mine.emplace_back(&jobs[i], std::move(origin));
    }
  });
  std::string warnings;
  try {
    group.agree([&] {
      for (const auto& [job, origin] : mine) {
        const fs::path file = path / job->name;
        make_out_folder(file.parent_path());
        const std::string warning = job->write(file, {{origin_attribute, origin}});
        if (!warning.empty()) warnings += warning + '\n';
      }
    });
  } catch (const Error&) {
    say_warnings(warnings, context);  // The next call skips the finished files, and would not warn of them.
    throw;
  }
  say_warnings(warnings, context);
  const auto written = static_cast<Index>(group.sum(static_cast<double>(mine.size())));
  const Index skipped = std::ssize(jobs) - written;
  context.say(fmt::format("Wrote {} into {}{}.", count_of(written, "file"), path,
                          skipped > 0 ? fmt::format(", and skipped {} that were finished", skipped) : ""));
  return {.written = written, .skipped = skipped};
}

std::string settings_key_of(const io::Selection& selection) {
  return fmt::format("{} {} {} {} {} {}", selection.fields, selection.axes, selection.slice, selection.mask_invalid,
                     selection.coordinates, selection.files);
}

}  // namespace whorl::workflows
