#include <sys/xattr.h>
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/restore/restored_files.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/known_contents.h>
#include <whorl/workflows/archive/found_archives.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/archive/omissions.h>
#include <whorl/workflows/archive/restore.h>
#include <whorl/workflows/data/channel_attributes.h>
#include <whorl/workflows/data/out_folder.h>
#include <whorl/workflows/support/output_paths.h>

#include <sstream>

namespace whorl::workflows {
namespace {

namespace fs = std::filesystem;
using io::detail::checksum_of_file;
using io::detail::RestoredFiles;
using io::detail::SourceFiles;

// A restored file cannot say in its contents where it came from, so an extended attribute says that. It holds a hash of
// the archive, the file's name and the file's bytes. It only saves time: a file without it is compared with the
// archive.
constexpr const char* restored_mark = "user.whorl.made_from";

std::string mark_for(std::uint64_t archive, const fs::path& target, const fs::path& contents) {
  return io::Checksum().add(archive).add(target.filename().string()).add(checksum_of_file(contents)).hex();
}

bool has_mark_of(std::uint64_t archive, const fs::path& file) {
  std::string mark(16, '\0');
  return getxattr(file.c_str(), restored_mark, mark.data(), mark.size()) == std::ssize(mark) &&
         mark == mark_for(archive, file, file);
}

/// Returns each file's path in the output folder. Files go where their archive lies among those that are decoded. If
/// files that were joined from a neighbouring folder would then leave the output folder, all keep their whole names.
std::vector<fs::path> restored_names(const SourceFiles& sources, const fs::path& archive_name, bool is_from_a_folder) {
  const fs::path own_folder = is_from_a_folder ? fs::path(sources.files.front().name).parent_path() : "";
  std::vector<fs::path> near;
  std::vector<fs::path> whole;
  for (const io::detail::SourceFile& file : sources.files) {
    whole.push_back(fs::path(file.restored_name()).lexically_normal());
    near.push_back((archive_name.parent_path() / whole.back().lexically_relative(own_folder)).lexically_normal());
  }
  return std::ranges::all_of(near, io::detail::stays_inside) ? near : whole;
}

class Restorer {
 public:
  Restorer(const Context& context, const DecodeOptions& options, ModelFinder& models, Device device)
      : context_(context),
        options_(options),
        models_(models),
        device_(device),
        folder_{.path = options.out, .overwrite = options.overwrite, .input_paths = {options.input}} {}

  DecodeResult run() {
    const dist::Group& world = context_.world;
    const FoundArchives found = world.agree_on([&] { return FoundArchives(options_.input); });
    const Words& archives = found.files();
    const bool is_shared = archives.size() == 1;
    if (is_shared) group_ = world;
    std::vector<Job> jobs = world.agree_on([&] { return plan(archives, is_shared); });
    require_distinct_outputs(jobs);
    for_each(jobs, "Checking finished files", [&](Job& job) { leave_out_finished(job); });
    OutFolder::Counts counts = restore_version_1();
    for_each(jobs, "Restoring files", [&](Job& job) {
      decode_into(job, job.outputs, [&](io::AtomicFile& file) {
        const std::string mark = mark_for(job.checksum, file.target(), file.temporary_path());
        setxattr(file.temporary_path().c_str(), restored_mark, mark.data(), mark.size(), 0);
        file.commit();
        ++written_;
      });
    });
    const auto total = [&](Index mine) { return static_cast<Index>(world.sum(static_cast<double>(mine))); };
    counts.written += total(written_);
    counts.skipped += total(skipped_);
    say_together(models_.warnings(), context_);
    say_together(describe_conversions(), context_);
    const Words left_out = omissions_.announce(context_);
    context_.say(folder_.summary(counts));
    world.agree([&] { found.require_complete(); });
    return {.samples = total(samples_),
            .files_written = counts.written,
            .files_skipped = counts.skipped,
            .left_out = left_out};
  }

 private:
  using Outputs = std::vector<RestoredFiles::Output>;

  struct Job {
    std::string archive;
    Outputs outputs;
    std::uint64_t checksum = 0;
  };

  /// An archive, and a file that it gives.
  struct Route {
    std::string archive;
    std::string name;
  };

  /// Returns this rank's jobs. Every model is found now, so that a missing one stops the command before it writes.
  std::vector<Job> plan(const Words& archives, bool is_shared) {
    const std::set<fs::path> inputs = folder_.require_apart_from(archives);
    const std::vector<fs::path> names = relative_names(archives, {options_.input});
    const dist::Group& world = context_.world;
    std::vector<Job> jobs;
    ProgressMeter meter("Opening archives", divide_up(std::ssize(archives), world.size()));
    for (std::size_t i = is_shared ? 0 : world.rank(); i < archives.size(); i += world.size(), meter.advance()) {
      const Archive archive(archives[i]);
      models_.find(archive);
      const std::optional<SourceFiles> sources = archive.sources();
      if (!sources) {
        if (group_.is_root()) plain_routes_ += archives[i] + '\0' + names[i].string() + '\0';
        continue;
      }
      Job& job = jobs.emplace_back(Job{.archive = archives[i]});
      for (const fs::path& name : restored_names(*sources, names[i], !archive.attribute("made_from").empty())) {
        const fs::path path = folder_.path / name;
        require(inputs.empty() || !inputs.contains(fs::weakly_canonical(fs::absolute(path))),
                "{} is an input of this command. Write to another folder.", path.string());
        job.outputs.push_back({.file = job.outputs.size(), .path = path});
      }
      if (!group_.is_root()) continue;
      omissions_.add(archive, sources);
      for (const io::detail::SourceFile& file : sources->files) {
        if (!file.converted_from.empty()) conversions_.try_emplace(file.converted_from, file.restored_name());
      }
    }
    return jobs;
  }

  /// Returns every rank's routes. Each of their texts ends in a zero byte.
  std::vector<Route> gather_routes(const std::string& mine) const {
    std::vector<Route> pairs;
    for (const std::string& texts : context_.world.all_gather(mine)) {
      std::istringstream stream(texts);
      for (Route pair; std::getline(stream, pair.archive, '\0') && std::getline(stream, pair.name, '\0');)
        pairs.push_back(pair);
    }
    return pairs;
  }

  void require_distinct_outputs(const std::vector<Job>& jobs) const {
    std::string mine;
    for (const Job& job : group_.is_root() ? std::span(jobs) : std::span<const Job>()) {
      for (const RestoredFiles::Output& output : job.outputs) mine += job.archive + '\0' + output.path.string() + '\0';
    }
    std::vector<Route> all = gather_routes(mine);
    for (const auto& [archive, name] : gather_routes(plain_routes_))
      all.push_back({archive, fs::path(folder_.path) / name});
    std::map<std::string, std::string> by_output;
    for (const auto& [archive, output] : all) {
      const auto [other, is_new] = by_output.try_emplace(output, archive);
      require(is_new, "{} and {} would both give {}. Decode them into separate folders.", other->second, archive,
              output);
    }
  }

  void for_each(std::vector<Job>& jobs, const char* activity, const std::function<void(Job&)>& work) const {
    context_.world.agree([&] {
      std::optional<ProgressMeter> meter;  // With a single archive, the decoder's own meter tells more.
      if (jobs.size() > 1) meter.emplace(activity, std::ssize(jobs));
      for (Job& job : jobs) {
        work(job);
        if (meter) meter->advance();
      }
    });
  }

  /// Takes the files that are already as they should be out of the job, and refuses any other file that is in the way.
  void leave_out_finished(Job& job) {
    enum State : char { absent, marked, unmarked };
    std::string states(job.outputs.size(), absent);
    group_.on_root([&] {
      job.checksum = checksum_of_file(job.archive);
      for (const auto& [file, path] : job.outputs) {
        if (!options_.overwrite && fs::exists(fs::symlink_status(path)))
          states[file] = has_mark_of(job.checksum, path) ? marked : unmarked;
      }
    });
    states = group_.broadcast(states);
    Outputs to_compare = job.outputs;
    std::erase_if(to_compare, [&](const auto& output) { return states[output.file] != unmarked; });
    const Index samples_before = samples_;
    decode_into(job, to_compare, [](const io::AtomicFile& file) {
      require(fs::exists(file.target()) && checksum_of_file(file.target()) == checksum_of_file(file.temporary_path()),
              "{} exists, and is not what this archive gives. Choose another {}, or replace the files with {}.",
              file.target().string(), "out"_option, "overwrite"_option);
    });
    samples_ = samples_before;
    const auto finished = std::erase_if(job.outputs, [&](const auto& output) { return states[output.file] != absent; });
    if (group_.is_root()) skipped_ += static_cast<Index>(finished);
  }

  void decode_into(const Job& job, const Outputs& outputs, const RestoredFiles::Finish& finish) {
    if (outputs.empty()) return;
    const Archive archive = group_.agree_on([&] { return Archive(job.archive); });
    const nn::TrainedModel* model = group_.agree_on([&] { return models_.find(archive); });
    const EncodedFile file = group_.agree_on([&] { return EncodedFile(archive, model); });
    const SourceFiles sources = group_.agree_on([&] { return archive.sources().value_or(SourceFiles()); });
    require(sources.shape == file.fields(),
            "{} no longer holds the samples of the files that it was made from. Give {} a name such as restored.h5.",
            job.archive, "out"_option);
    const Range samples = RestoredFiles::samples_for(sources, outputs);
    std::optional<RestoredFiles> sink;
    group_.on_root([&] {
      make_out_folder(folder_.path);
      sink.emplace(sources, outputs, finish, job.archive);
      samples_ += samples.count;
    });
    file.decode(samples, {.device = device_, .group = group_, .tile = tile_of(model), .types = &sources.types},
                sink ? &*sink : nullptr);
  }

  Words describe_conversions() const {
    Words sentences;
    for (const auto& [format, name] : conversions_)
      sentences.push_back(
          fmt::format("Note: Whorl cannot write {}, so such data is restored as NetCDF-4, as in {}.", format, name));
    return sentences;
  }

  std::optional<Extent> tile_of(const nn::TrainedModel* model) const {
    return model != nullptr ? tile_for(model->network->architecture().dimensions, options_.tile) : std::nullopt;
  }

  /// Version 1 recorded only the paths and axes of the fields, and only in a folder of archives.
  OutFolder::Counts restore_version_1() {
    std::vector<FileJob> jobs;
    for (const Route& plain : gather_routes(plain_routes_)) {
      const auto write = [this, plain](const fs::path& out, io::FieldWriter::Attributes attributes) {
        const Archive archive(plain.archive);
        const nn::TrainedModel* model = models_.find(archive);
        const EncodedFile file(archive, model);
        const Origin& origin = file.origin();
        attributes.merge(channel_attributes(origin.channels));
        const std::vector all{io::FieldPart::of_all("fields", file.fields(), origin.letters)};
        io::FieldWriter writer(out, file.fields(), origin.layout.empty() ? all : origin.layout, attributes,
                               io::Attachments::of(origin.coordinates, origin.letters), {.type = file.field_type()});
        file.decode({.count = file.fields().n}, {.device = device_, .tile = tile_of(model)}, &writer);
        samples_ += file.fields().n;
      };
      jobs.push_back({.name = plain.name,
                      .inputs = {plain.archive},
                      .write = write,
                      .verify = verify_fields,
                      .version_1_keys = [plain](const fs::path& /*file*/) {
                        return Words{Archive(plain.archive).model_fingerprint(), ""};
                      }});
    }
    return jobs.empty() ? OutFolder::Counts() : folder_.fill(jobs, context_);
  }

  const Context& context_;
  const DecodeOptions& options_;
  ModelFinder& models_;
  Device device_;
  OutFolder folder_;
  dist::Group group_;         // the ranks that decode one archive together
  std::string plain_routes_;  // the routes of the archives that do not record their source files
  RecordedOmissions omissions_;
  std::map<std::string, std::string> conversions_;  // a restored file of each format that becomes NetCDF-4
  Index written_ = 0;
  Index skipped_ = 0;
  Index samples_ = 0;
};

}  // namespace

DecodeResult restore_files(const Context& context, const DecodeOptions& options, ModelFinder& models, Device device) {
  return Restorer(context, options, models, device).run();
}

}  // namespace whorl::workflows
