#include <whorl/core/check.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/select/field_reader.h>
#include <whorl/workflows/data/channel_attributes.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/data/out_folder.h>
#include <whorl/workflows/data/usages.h>
#include <whorl/workflows/support/output_paths.h>

#include <whorl/io/loading/timeline.h>
#include <future>

namespace whorl::workflows {
namespace {

/// Copies a bounded piece at a time, however large a sample is. Each piece is written while the next is read.
void copy_fields(const io::Dataset& data, const std::filesystem::path& file, io::FieldWriter::Attributes attributes) {
  const Shape shape = Shape::of(data.size(), data.extent(0), std::ssize(data.channels()));
  attributes.merge(channel_attributes(data.channels()));
  io::FieldPart part = io::FieldPart::of_all("fields", shape, data.space_letters());
  // A single trajectory is marked as time, so that a next-step model can learn from the copy too.
  if (io::detail::Timeline(data, data.size()).windows() == 1 &&
      (data.size() > 1 || data.selection().axes.find('t') != std::string::npos))
    part.axes[0] = 't';
  io::FieldWriter writer(file, shape, {part}, attributes,
                         io::Attachments::of(common_coordinates(data), data.space_letters()));
  constexpr Index values_at_once = Index{1} << 24;
  constexpr Index worth_a_thread = Index{1} << 16;
  std::future<void> writing;
  for (Index sample = 0; sample < shape.n; ++sample) {
    io::detail::for_each_piece({.size = shape.space()}, values_at_once / shape.c, [&](const io::Box& box) {
      std::vector<float> values(volume(box.size) * shape.c);
      data.read(sample, box, {}, values.data());
      if (writing.valid()) writing.get();
      const std::launch when = std::ssize(values) >= worth_a_thread ? std::launch::async : std::launch::deferred;
      writing =
          std::async(when, [&writer, sample, box, values = std::move(values)] { writer.write(sample, box, values); });
    });
  }
  writing.get();
  writer.commit();
}

}  // namespace

Usage usage_of(ConvertOptions& options) {
  return {.groups = {data_options(options.data),
                     {"Output",
                      {out_option(options.out, "/fields"),
                       toggle("overwrite", options.overwrite, "Replace files that exist")}}},
          .required = {"data", "out"}};
}

ConvertResult convert(const Context& context, const ConvertOptions& options) {
  check_options(options);
  const dist::World& world = context.world;
  const io::Dataset data = open(options.data, world);
  warn_of_overridden_axes(data, context);

  if (world.broadcast(names_a_folder(options.out))) {
    std::vector<FileJob> jobs;
    for (const FilePart& part : world.agree_on([&] { return split_by_file(data); })) {
      const auto write = [part](const auto& file, const auto& attributes) {
        copy_fields(part.data, file, attributes);
        return std::string();
      };
      jobs.push_back({.name = part.name, .inputs = files_of(part.data), .write = write});
    }
    const OutFolder folder{.path = options.out,
                           .overwrite = options.overwrite,
                           .input_paths = options.data.paths,
                           .settings_key = settings_key_of(data.selection())};
    const auto [written, skipped] = folder.fill(jobs, context);
    return {.samples = data.size(), .files_written = written, .files_skipped = skipped};
  }

  require(data.has_one_extent(), "The samples differ in size, and one file holds one size. Give {} a folder.",
          "out"_option);
  world.on_root([&] {
    require_free(options.out, /*overwrite=*/true, files_of(data));
    require_free(options.out, options.overwrite, io::detail::find_files(options.data.paths));
    copy_fields(data, options.out, {});
  });
  context.say(fmt::format("Wrote {} into {}.", describe(data), options.out));
  return {.samples = data.size(), .files_written = 1};
}

}  // namespace whorl::workflows
