#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/support/escaped.h>
#include <whorl/io/write/mesh_points.h>
#include <whorl/io/write/xdmf.h>

#include <algorithm>
#include <ranges>

namespace whorl::io {
namespace {

/// The part of a time step's description that all share. Planes and lines are thin volumes, since readers disagree on
/// how a flat mesh lies.
struct Mesh {
  std::string dimensions;
  std::string text;
};

Mesh describe_mesh(const std::string& file, const XdmfFields& fields) {
  constexpr std::string_view frame = R"(    <Topology TopologyType="{}" Dimensions="{}"/>
    <Geometry GeometryType="{}">
{}    </Geometry>
)";
  constexpr std::string_view item =
      R"(     <DataItem Format="{}" NumberType="Float" Precision="{}" Dimensions="{}">{}</DataItem>
)";
  const Extent stored = fields.shape.space();
  if (const std::optional<MeshPoints> mesh = MeshPoints::if_needed(stored, fields.letters, fields.coordinates)) {
    const std::string dimensions = fmt::to_string(fmt::join(stored, " "));
    const std::string points = fmt::format(item, "HDF", mesh->fits_float ? 4 : 8, fmt::format("{} 3", volume(stored)),
                                           fmt::format("{}:/{}", file, MeshPoints::data_set));
    return {dimensions, fmt::format(frame, "3DSMesh", dimensions, "XYZ", points)};
  }
  Extent size{};
  std::string lines;
  for (const char letter : {'x', 'y', 'z'}) {
    const bool is_there = fields.letters.find(letter) != std::string::npos;
    const std::size_t axis = 3 - fields.letters.size() + fields.letters.find(letter);
    const Index length = size['z' - letter] = is_there ? stored[axis] : 1;
    lines += is_there && !fields.coordinates[axis].empty()
                 ? fmt::format(item, "HDF", 8, length, fmt::format("{}:/{}", file, letter))
                 : fmt::format(item, "XML", 8, length, fmt::join(std::views::iota(Index{0}, length), " "));
  }
  const std::string dimensions = fmt::to_string(fmt::join(size, " "));
  return {dimensions, fmt::format(frame, "3DRectMesh", dimensions, "VXVYVZ", lines)};
}

constexpr std::string_view grid_start = R"(   <Grid Name="sample {}" GridType="Uniform">
    <Time Value="{}"/>
{})";

constexpr std::string_view attribute = R"(    <Attribute Name="{name}" AttributeType="Scalar" Center="Node">
     <DataItem ItemType="HyperSlab" Dimensions="{grid}">
      <DataItem Format="XML" Dimensions="3 {rank}">{sample} {channel} {zeros}  1 1 {ones}  1 1 {space}</DataItem>
      <DataItem Format="HDF" {type} Dimensions="{n} {c} {space}">{file}:/fields</DataItem>
     </DataItem>
    </Attribute>
)";

std::string_view xdmf_type(FieldType type) {
  if (type == FieldType::int64) return R"(NumberType="Int" Precision="8")";
  if (type == FieldType::uint64) return R"(NumberType="UInt" Precision="8")";
  return type == FieldType::float32 ? R"(NumberType="Float" Precision="4")" : R"(NumberType="Float" Precision="8")";
}

/// Returns the file's name, with the bytes that ParaView cannot take written as in a URL.
std::string plain_name_of(const std::filesystem::path& file) {
  std::string name;
  for (const unsigned char letter : file.filename().string()) {
    const bool is_plain = letter != ':' && letter >= ' ' && letter <= '~';
    name += is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  return name;
}

bool are_distinct(std::vector<double> times) {
  std::ranges::sort(times);
  return std::ranges::adjacent_find(times) == times.end();
}

std::string describe_sample(const XdmfFields& fields, const Mesh& mesh, Index sample, bool has_times) {
  using namespace fmt::literals;
  const Shape& shape = fields.shape;
  const Index dimensions = std::ssize(fields.letters);
  const auto last_axes = [&](const Extent& extent) {
    return fmt::to_string(fmt::join(extent.end() - dimensions, extent.end(), " "));
  };
  const Index number = fields.first_number + sample * fields.number_step;
  std::string text = fmt::format(grid_start, number,
                                 has_times ? fmt::to_string(fields.times[sample]) : fmt::to_string(number), mesh.text);
  for (Index channel = 0; channel < shape.c; ++channel) {
    text += fmt::format(attribute, "name"_a = escaped(fields.channels[channel]), "grid"_a = mesh.dimensions,
                        "rank"_a = 2 + dimensions, "sample"_a = sample, "channel"_a = channel,
                        "zeros"_a = last_axes({0, 0, 0}), "ones"_a = last_axes({1, 1, 1}),
                        "space"_a = last_axes(shape.space()), "type"_a = xdmf_type(fields.type), "n"_a = shape.n,
                        "c"_a = shape.c, "file"_a = escaped(plain_name_of(fields.file)));
  }
  return text + "   </Grid>\n";
}

/// XDMF has no loop, so each time step repeats its whole description. A series too long for that is thinned out.
Index samples_per_step(Index samples, Index bytes_per_step) {
  constexpr Index most_bytes = Index{16} << 20;
  constexpr Index bytes_when_thinned = Index{2} << 20;
  if (samples <= most_bytes / bytes_per_step) return 1;
  return divide_up(samples, std::max<Index>(bytes_when_thinned / bytes_per_step, 1));
}

}  // namespace

XdmfFile::XdmfFile(const XdmfFields& fields) : fields_(fields.file), file_(path_for(fields.file)) {
  const std::string name = file_.target().string();
  const bool has_times = std::ssize(fields.times) == fields.shape.n && are_distinct(fields.times);
  if (!has_times && !fields.times.empty())
    notes_.push_back(fmt::format("Several samples have the same time, so {} counts the samples instead.", name));
  const Mesh mesh = describe_mesh(escaped(plain_name_of(fields.file)), fields);
  const Index step = samples_per_step(fields.shape.n, std::ssize(describe_sample(fields, mesh, 0, has_times)));
  std::string text = R"(<?xml version="1.0" encoding="UTF-8"?>
<Xdmf Version="2.0">
 <Domain>
  <Grid Name="fields" GridType="Collection" CollectionType="Temporal">
)";
  if (step > 1) {
    const std::string share = fmt::format("one sample in {}, which is {} of the {} in /fields", step,
                                          divide_up(fields.shape.n, step), fields.shape.n);
    notes_.push_back(fmt::format("To stay small, {} shows {}.", name, share));
    text += fmt::format("   <!-- This file shows {}. -->\n", share);
  }
  for (Index sample = 0; sample < fields.shape.n; sample += step)
    text += describe_sample(fields, mesh, sample, has_times);
  text += "  </Grid>\n </Domain>\n</Xdmf>\n";
  file_.write_at(0, std::as_bytes(std::span(text)));
}

void XdmfFile::commit() {
  file_.commit();
  const std::filesystem::path link = fields_.parent_path() / plain_name_of(fields_);
  std::error_code error;
  if (link.filename() == fields_.filename() || std::filesystem::equivalent(link, fields_, error)) return;
  std::filesystem::create_symlink(fields_.filename(), link, error);
  if (error) {
    fail("Cannot make the link {}, through which ParaView reads {}: {}.", link.string(), fields_.string(),
         error.message());
  }
}

}  // namespace whorl::io
