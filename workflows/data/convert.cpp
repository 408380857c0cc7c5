#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/select/field_reader.h>
#include <whorl/io/select/listings.h>
#include <whorl/io/select/series.h>
#include <whorl/io/select/times.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/workflows/data/channel_attributes.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/data/input_contents.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/data/out_folder.h>
#include <whorl/workflows/data/usages.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/support/output_paths.h>

#include <bit>
#include <cmath>
#include <future>

namespace whorl::workflows {
namespace {

/// Whether float32 would blur a channel's fluctuations, as with a small one on a large mean. A few samples decide.
bool needs_float64(const io::Dataset& data) {
  const auto is_narrow = [](const io::detail::Block& block) {
    return std::ranges::all_of(block.fields, [](const io::detail::Field& field) {
      return field.array.type.fits_float() && !field.array.is_packed();
    });
  };
  if (std::ranges::all_of(data.blocks(), is_narrow)) return false;
  const std::size_t channels = data.channels().size();
  std::vector<double> lowest(channels, INFINITY);
  std::vector<double> highest(channels, -INFINITY);
  std::vector<double> rounding(channels);
  const Index probes = std::min<Index>(data.size(), 4);
  for (Index probe = 0; probe < probes; ++probe) {
    data.scan((2 * probe + 1) * data.size() / (2 * probes), [&](std::span<const double> values) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (std::isnan(values[i])) continue;
        const std::size_t c = i % channels;
        lowest[c] = std::min(lowest[c], values[i]);
        highest[c] = std::max(highest[c], values[i]);
        rounding[c] = std::max(rounding[c], std::abs(values[i] - static_cast<float>(values[i])));
      }
    });
  }
  for (std::size_t c = 0; c < channels; ++c) {
    if (highest[c] > lowest[c] && rounding[c] > 1e-5 * (highest[c] - lowest[c])) return true;
  }
  return false;
}

/// Reads a box, and returns the work that writes it.
std::function<void()> read_piece(const io::Dataset& data, Index sample, const io::Box& box, io::FieldType type,
                                 io::FieldWriter& writer) {
  const std::size_t channels = data.channels().size();
  if (type == io::FieldType::float32) {
    std::vector<float> values(volume(box.size) * channels);
    data.read(sample, box, {}, values.data());
    return [&writer, sample, box, values = std::move(values)] { writer.write(sample, box, values); };
  }
  std::vector<io::StoredValue> bits;
  for (const double value : data.read_as_stored(sample, box)) {
    require(std::isfinite(value) || data.selection().mask_invalid,
            "{} holds NaN or infinity. Repair the data, or leave such cells out with {} or {}.", data.file_of(sample),
            "mask-invalid"_option, "slice"_option);
    bits.push_back(std::bit_cast<io::StoredValue>(std::isfinite(value) ? value : double{NAN}));
  }
  return [&writer, sample, box, channels, bits = std::move(bits)] {
    writer.write_stored(sample, box, bits, std::vector<io::StoredType>(channels, {.bytes = sizeof(double)}));
  };
}

/// Copies a bounded piece at a time, however large a sample is. Each piece is written while the next is read.
void copy_fields(const io::Dataset& data, const std::filesystem::path& file, io::FieldWriter::Attributes attributes) {
  const Shape shape = Shape::of(data.size(), data.extent(0), std::ssize(data.channels()));
  attributes.merge(channel_attributes(data.channels()));
  io::FieldPart part = io::FieldPart::of_all("fields", shape, data.space_letters());
  // A single trajectory is marked as time, so that a next-step model can learn from the copy too.
  if (io::detail::series_in(data.blocks()).size() == 1 && data.blocks().front().lanes() == 1 &&
      (data.size() > 1 || data.selection().axes.find('t') != std::string::npos))
    part.axes[0] = 't';
  io::Attachments coordinates = io::Attachments::of(common_coordinates(data), data.space_letters());
  if (std::vector<double> times = io::times_of(data); !times.empty()) {
    coordinates.columns["t"] = std::move(times);  // scripts take every list in the file for a space axis
    const io::detail::TimeList& stated = data.blocks().front().times;
    if (!stated.units.empty()) attributes[io::detail::time_units_attribute] = stated.units;
    if (!stated.calendar.empty()) attributes[io::detail::calendar_attribute] = stated.calendar;
  }
  const io::FieldType type = needs_float64(data) ? io::FieldType::float64 : io::FieldType::float32;
  io::FieldWriter writer(file, shape, {part}, attributes, coordinates, {.type = type});
  constexpr Index values_at_once = Index{1} << 24;
  constexpr Index worth_a_thread = Index{1} << 16;
  ProgressMeter meter("Converting", shape.cells());
  std::future<void> writing;
  for (Index sample = 0; sample < shape.n; ++sample) {
    io::detail::for_each_piece({.size = shape.space()}, values_at_once / shape.c, [&](const io::Box& box) {
      std::function<void()> write = read_piece(data, sample, box, type, writer);
      if (writing.valid()) writing.get();
      const bool is_large = volume(box.size) * shape.c >= worth_a_thread;
      writing = std::async(is_large ? std::launch::async : std::launch::deferred, std::move(write));
      meter.advance(volume(box.size));
    });
  }
  writing.get();
  writer.commit();
}

}  // namespace

Usage usage_of(ConvertOptions& options) {
  return {.groups = {data_options(options.data),
                     {"Machine", {threads_option(options.threads)}},
                     {"Output",
                      {out_option(options.out, "/fields"),
                       toggle("overwrite", options.overwrite, "Replace files that exist")}}},
          .required = {"data", "out"}};
}

ConvertResult convert(const Context& context, const ConvertOptions& options) {
  const io::OutputScope outputs;
  const WorkListener listener = context.listen();
  check_options(options);
  const dist::World& world = context.world;
  const MachineScope scope(world, {.threads = options.threads});
  const bool is_folder = world.broadcast(names_a_folder(options.out));
  io::Selection selection = options.data;
  if (is_folder) selection.joining = io::Joining::none;  // each output depends only on its own inputs
  const io::Dataset data = open(selection, world);
  warn_of_overridden_axes(data, context);
  say_notes(data, context);

  if (is_folder) {
    const FolderPlan plan = FolderPlan::of(data, options.out, world);
    std::vector<FileJob> jobs;
    jobs.reserve(plan.parts.size());
    for (const FilePart& part : plan.parts) {
      jobs.push_back(
          {.name = part.name,
           .inputs = files_of(part.data),
           .data = part.data,
           .write = [part](const auto& file, const auto& attributes) { copy_fields(part.data, file, attributes); },
           .verify = verify_fields,
           .version_1_keys = [&](const auto& /*file*/) { return Words{settings_key_of(data.selection())}; }});
    }
    const OutFolder folder{.path = options.out,
                           .overwrite = options.overwrite,
                           .input_paths = options.data.paths,
                           .settings_key = settings_key_of(data.selection()),
                           .plan = &plan};
    const OutFolder::Counts counts = folder.fill(jobs, context);
    context.say(folder.summary(counts));
    return {.samples = data.size(), .files_written = counts.written, .files_skipped = counts.skipped};
  }

  require(data.has_one_extent(), "The samples differ in size, and one file holds one size. Give {} a folder.",
          "out"_option);
  world.on_root([&] {
    require_free(options.out, /*overwrite=*/true, files_of(data));
    require_free(options.out, options.overwrite, io::detail::files_named_by(options.data));
    learn_contents(data, {});
    copy_fields(data, options.out, {});
  });
  context.say(fmt::format("Wrote {} into {}.", describe(data), options.out));
  return {.samples = data.size(), .files_written = 1};
}

}  // namespace whorl::workflows
