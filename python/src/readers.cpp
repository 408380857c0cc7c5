// Reading samples from files, and parts of archives, into NumPy's arrays.
#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/times.h>
#include <whorl/io/support/trial_read.h>
#include <whorl/python/call.h>
#include <whorl/workflows/archive/archive_reader.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/support/extents.h>

namespace whorl::python {
namespace {

using workflows::ArchiveReader;

workflows::Usage reading_usage(io::Selection& selection) {
  return {.groups = {workflows::data_options(selection)}, .required = {"data"}};
}

std::unique_ptr<io::Dataset> open_samples(const nb::dict& options) {
  io::Selection selection;
  assign(options, reading_usage(selection));
  workflows::check(reading_usage(selection));
  std::unique_ptr<io::Dataset> data;
  call([&] {
    try_files(selection.paths);
    data = std::make_unique<io::Dataset>(selection);
  });
  return data;
}

std::unique_ptr<ArchiveReader> open_archive(const nb::str& path, const nb::str& run_path) {
  const auto [file, run] = std::pair(from_python(path), from_python(run_path));
  std::unique_ptr<ArchiveReader> reader;
  call([&] {
    io::detail::read_in_a_copy([&] { workflows::Archive(file).sources(); });
    reader = std::make_unique<ArchiveReader>(file, run);
  });
  return reader;
}

/// Returns a type as NumPy writes it.
std::string numpy_name(const io::StoredType& type) {
  return fmt::format("{}{}", "fiu"[static_cast<int>(type.kind)], type.bytes);
}

nb::list describe_sources(const ArchiveReader& reader) {
  nb::list files;
  const std::optional<io::detail::SourceFiles>& sources = reader.sources();
  if (!sources) return files;
  for (const io::detail::SourceFile& file : sources->files) {
    nb::list fields;
    for (const io::detail::SourceField& field : file.fields) {
      fields.append(nb::make_tuple(
          to_python(field.path), field.shape, field.letters, field.counts, field.first_sample, field.first_channel,
          numpy_name(sources->types.of(field.first_sample)[field.first_channel]), field.whole_shape.empty()));
    }
    files.append(nb::make_tuple(to_python(file.name), fields));
  }
  return files;
}

nb::dict describe_archive(const ArchiveReader& reader) {
  const workflows::EncodedFile& file = reader.file();
  std::vector<double> times;
  call([&] { times = file.times({.count = file.fields().n}); });
  nb::dict description;
  description["samples"] = file.fields().n;
  description["field"] = file.fields().space();
  description["channels"] = to_python(file.origin().channels);
  description["space_axes"] = file.origin().letters;
  description["coordinates"] = file.origin().coordinates;
  description["times"] = times;
  description["physical_type"] = fmt::format("f{}", reader.physical_bytes());
  description["block"] = reader.grid().block;
  description["group_starts"] = reader.grid().group_starts;
  description["axes"] = reader.sources() ? reader.sources()->axes : "";  // NOLINT(bugprone-unchecked-optional-access)
  description["sources"] = describe_sources(reader);
  return description;
}

}  // namespace

void bind_readers(nb::module_& module) {
  nb::class_<io::Dataset>(module, "Samples")
      .def("__len__", &io::Dataset::size)
      .def("channels", [](const io::Dataset& data) { return to_python(data.channels()); })
      .def("notes", [](const io::Dataset& data) { return to_python(data.notes()); })
      .def("times", [](const io::Dataset& data) { return io::times_of(data); })
      .def("size_of",
           [](const io::Dataset& data, Index sample) {
             require(sample >= 0 && sample < data.size(), "There is no sample {}.", sample);
             return workflows::space_axes(data.extent(sample), data.dimensions());
           })
      .def("read", [](const io::Dataset& data, Index sample,
                      const nb::ndarray<float, nb::c_contig, nb::device::cpu>& values) {
        require(sample >= 0 && sample < data.size() &&
                    std::cmp_equal(values.size(), volume(data.extent(sample)) * std::ssize(data.channels())),
                "The array does not fit sample {}.", sample);
        call([&] { data.read(sample, {.size = data.extent(sample)}, {}, values.data(), io::Order::channels_first); });
      });
  module.def("read_options", [] {
    io::Selection selection;
    return describe(reading_usage(selection));
  });
  module.def("open_samples", [](const nb::dict& options) { return open_samples(options).release(); });

  nb::class_<ArchiveReader>(module, "Archive")
      .def("describe", describe_archive)
      .def("skeleton",
           [](const ArchiveReader& reader, std::size_t source) {
             const io::detail::SourceFiles& sources =
                 reader.sources().value();  // NOLINT(bugprone-unchecked-optional-access)
             const std::string bytes = sources.skeleton(sources.files.at(source), reader.archive().file());
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("read",
           [](ArchiveReader& reader, std::vector<Index> samples, std::array<std::vector<Index>, 3> cells,
              std::vector<Index> channels, bool as_stored, const nb::ndarray<nb::c_contig, nb::device::cpu>& values) {
             const ArchiveReader::Part part{std::move(samples), std::move(cells), std::move(channels), as_stored};
             call([&] { reader.read(part, {static_cast<std::byte*>(values.data()), values.nbytes()}); });
           });
  module.def("open_archive", [](const nb::str& file, const nb::str& run) { return open_archive(file, run).release(); });
}

}  // namespace whorl::python
