#include <whorl/core/progress_meter.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/workflows/archive/archive_models.h>
#include <whorl/workflows/archive/encode_folder.h>

namespace whorl::workflows {
namespace {

/// Estimates from a few of the parts whether their latents together save more bytes than the model takes.
bool model_pays_for(const std::vector<const FilePart*>& parts, const Encoder& encoder, const dist::Group& group) {
  const auto cells_of = [](const FilePart* part) {
    return static_cast<double>(part->data.size() * volume(part->data.extent(0)));
  };
  const Index tried = std::min<Index>(std::ssize(parts), 16);
  double saved = 0;
  double tried_cells = 0;
  group.agree([&] {
    ProgressMeter meter("Trying the model", divide_up(tried, group.size()));
    for (Index i = group.rank(); i < tried; i += group.size(), meter.advance()) {
      const FilePart* part = parts[(2 * i + 1) * std::ssize(parts) / (2 * tried)];
      // Whole numbers have the same sum on any number of ranks.
      saved += std::floor(encoder.coded_writer(part->data, {}).saving_of_model(part->data));
      tried_cells += cells_of(part);
    }
  });
  saved = group.sum(saved);
  tried_cells = group.sum(tried_cells);
  double cells = 0;
  for (const FilePart* part : parts) cells += cells_of(part);
  return saved * cells / tried_cells > static_cast<double>(io::to_safetensors(encoder.model->to_tensors()).size());
}

/// Whether the archives of a folder share one copy of the model.
bool shares_model(const EncodeOptions& options) { return !options.embed_model && !options.no_embed_model; }

}  // namespace

std::vector<FilePart> encode_to_folder(const Context& context, const EncodeOptions& options, Encoder encoder,
                                       const FolderPlan& plan, EncodeResult& result) {
  const dist::World& world = context.world;
  const std::string fingerprint = encoder.model != nullptr ? encoder.model->fingerprint() : "";
  std::vector<FileJob> jobs;
  std::vector<FilePart> mine;
  for (const FilePart& part : plan.parts) {
    if (std::ssize(jobs) % world.size() == world.rank())
      mine.push_back({.data = part.data, .name = options.out / part.name});
    jobs.push_back(encoder.job_for(part));
  }
  const auto store_model_if_needed = [&](const std::vector<std::size_t>& to_do) {
    if (!shares_model(options) || !encoder.can_use_model()) return;
    std::vector<const FilePart*> parts;
    parts.reserve(to_do.size());
    for (const std::size_t i : to_do) parts.push_back(&plan.parts[i]);
    bool is_there = false;
    world.on_root([&] { is_there = is_in_folder(*encoder.model, options.out); });
    encoder.may_use_model =
        !encoder.error.is_asked_for() || world.broadcast(is_there) || model_pays_for(parts, encoder, world);
    if (!encoder.may_use_model) return;
    world.on_root([&] { store_in_folder(*encoder.model, options.out); });
    encoder.model_file = model_file_name(fingerprint);
  };
  const OutFolder folder{
      .path = options.out,
      .overwrite = options.overwrite,
      .input_paths = options.data.paths,
      .settings_key = encoder.settings_key(fingerprint, plan.parts.front().data, fmt::to_string(options.embed_model)) +
                      (encoder.wants_all_components ? " all components" : ""),
      .plan = &plan,
      .prepare = store_model_if_needed};
  const OutFolder::Counts counts = folder.fill(jobs, context);
  context.say(folder.summary(counts));
  result.files_written = counts.written;
  result.files_skipped = counts.skipped;
  return mine;
}

void add_shared_files(const EncodeOptions& options, const nn::TrainedModel* model, const dist::Group& group,
                      ArchiveTotals& totals) {
  const std::filesystem::path folder = options.out;
  Index list_bytes = 0;
  Index model_bytes = 0;
  group.on_root([&] {
    list_bytes = io::detail::stamp_of(folder / OutputList::file_name).bytes;
    if (!shares_model(options) || totals.files_with_latents == 0) return;
    io::OutputScope::with_inputs([] {}, [&] { store_in_folder(*model, folder); });
    model_bytes = io::detail::stamp_of(folder / model_file_name(model->fingerprint())).bytes;
  });
  list_bytes = group.broadcast(list_bytes);
  model_bytes = group.broadcast(model_bytes);
  totals.bytes += list_bytes + model_bytes;
  totals.metadata_bytes += list_bytes;
  totals.model_bytes += model_bytes;
}

}  // namespace whorl::workflows
