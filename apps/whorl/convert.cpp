#include <whorl/apps/whorl/commands.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/select/field_reader.h>
#include <whorl/io/support/interruption.h>
#include <whorl/workflows/archive/encoded_file.h>
#include <whorl/workflows/data/out_folder.h>
#include <whorl/workflows/support/output.h>

#include <whorl/io/loading/timeline.h>
#include <future>

namespace whorl::app {
namespace {

/// A few megabytes at a time, however large a sample is, and each piece is written while the next is read.
void write_fields(const io::Dataset& data, const std::filesystem::path& file, io::FieldWriter::Attributes attributes) {
  const Shape shape = Shape::of(data.size(), data.extent(0), std::ssize(data.channels()));
  attributes.merge(channel_attributes(data.channels()));
  io::FieldPart part = io::FieldPart::of_all("fields", shape, data.space_letters());
  // A next-step model can learn from the copy too.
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

void convert(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  io::Selection selection;
  std::string out;
  bool overwrite = false;
  const Usage usage{
      .groups = {data_options(selection),
                 {"Output", {out_option(out, "/fields"), toggle("overwrite", overwrite, "Replace files that exist")}}},
      .required = {"data", "out"},
      .example = "whorl convert --data jet.h5 --fields u,v --axes tyx --out fields.h5"};
  if (!parse(invocation, usage)) return;
  io::detail::remove_unfinished_files_on_signals();

  const io::Dataset data = open(selection, world);
  warn_of_overridden_axes(data, world);
  if (world.broadcast(names_a_folder(out))) {
    std::vector<FileJob> jobs;
    for (const FilePart& part : world.agree_on([&] { return split_by_file(data); })) {
      jobs.push_back(
          {.name = part.name, .inputs = files_of(part.data), .write = std::bind_front(write_fields, part.data)});
    }
    OutFolder{
        .path = out, .overwrite = overwrite, .input_paths = selection.paths, .recipe = recipe_of(data.selection())}
        .fill(jobs, world);
    return;
  }
  require(data.has_one_extent(), "The samples differ in size, and one file holds one size. Give --out a folder.");
  world.on_root([&] {
    require_free(out, /*overwrite=*/true, files_of(data));
    require_free(out, overwrite, io::detail::find_files(selection.paths));
    write_fields(data, out, {});
  });
  say(world, fmt::format("Wrote {} into {}.", describe(data), out));
}

}  // namespace whorl::app
