#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/support/escaped.h>
#include <whorl/io/write/xdmf.h>

#include <algorithm>
#include <ranges>

namespace whorl::io {
namespace {

// Planes and lines are thin volumes here, since readers disagree on how a flat mesh lies.
constexpr std::string_view grid_start = R"(   <Grid Name="sample {0}" GridType="Uniform">
    <Time Value="{3}"/>
    <Topology TopologyType="3DRectMesh" Dimensions="{1}"/>
    <Geometry GeometryType="VXVYVZ">
{2}    </Geometry>
)";

/// XDMF's x is always the fastest axis, whatever the file calls that.
std::string describe_positions(const std::string& file, const Extent& size, const std::string& letters,
                               const Coordinates& coordinates) {
  std::string text;
  for (int axis = 2; axis >= 0; --axis) {
    const bool is_stored = !coordinates[axis].empty();
    text += fmt::format(
        "     <DataItem Format=\"{}\" NumberType=\"Float\" Precision=\"8\" Dimensions=\"{}\">{}</DataItem>\n",
        is_stored ? "HDF" : "XML", size[axis],
        is_stored ? fmt::format("{}:/{}", file, letters[axis + letters.size() - 3])
                  : fmt::to_string(fmt::join(std::views::iota(Index{0}, size[axis]), " ")));
  }
  return text;
}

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

std::string describe_sample(const XdmfFields& fields, const std::string& positions, Index sample, bool has_times) {
  using namespace fmt::literals;
  const Shape& shape = fields.shape;
  const Index dimensions = std::ssize(fields.letters);
  const auto last_axes = [&](const Extent& extent) {
    return fmt::to_string(fmt::join(extent.end() - dimensions, extent.end(), " "));
  };
  const std::string grid = fmt::to_string(fmt::join(shape.space(), " "));
  const Index number = fields.first_number + sample * fields.number_step;
  std::string text = fmt::format(grid_start, number, grid, positions,
                                 has_times ? fmt::to_string(fields.times[sample]) : fmt::to_string(number));
  for (Index channel = 0; channel < shape.c; ++channel) {
    text += fmt::format(attribute, "name"_a = escaped(fields.channels[channel]), "grid"_a = grid,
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
  const std::string positions =
      describe_positions(escaped(plain_name_of(fields.file)), fields.shape.space(), fields.letters, fields.coordinates);
  const Index step = samples_per_step(fields.shape.n, std::ssize(describe_sample(fields, positions, 0, has_times)));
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
    text += describe_sample(fields, positions, sample, has_times);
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
