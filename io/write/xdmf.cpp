#include <fmt/ranges.h>
#include <whorl/io/support/escaped.h>
#include <whorl/io/write/xdmf.h>

#include <ranges>

namespace whorl::io {
namespace {

// Planes and lines are thin volumes here, since readers disagree on how a flat mesh lies.
constexpr std::string_view grid_start = R"(   <Grid Name="sample {0}" GridType="Uniform">
    <Time Value="{0}"/>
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
      <DataItem Format="HDF" NumberType="Float" Precision="4" Dimensions="{n} {c} {space}">{file}:/fields</DataItem>
     </DataItem>
    </Attribute>
)";

}  // namespace

std::string describe_in_xdmf(const std::filesystem::path& file, const Shape& shape, const std::string& letters,
                             const Coordinates& coordinates, const std::vector<std::string>& channels,
                             Index first_sample, Index step) {
  using namespace fmt::literals;
  const Index dimensions = std::ssize(letters);
  const std::string positions = describe_positions(escaped(file.filename()), shape.space(), letters, coordinates);
  const auto last_axes = [&](const Extent& extent) {
    return fmt::to_string(fmt::join(extent.end() - dimensions, extent.end(), " "));
  };
  const std::string grid = fmt::to_string(fmt::join(shape.space(), " "));
  std::string text = R"(<?xml version="1.0" encoding="UTF-8"?>
<Xdmf Version="2.0">
 <Domain>
  <Grid Name="fields" GridType="Collection" CollectionType="Temporal">
)";
  for (Index sample = 0; sample < shape.n; ++sample) {
    text += fmt::format(grid_start, first_sample + sample * step, grid, positions);
    for (Index channel = 0; channel < shape.c; ++channel) {
      text += fmt::format(attribute, "name"_a = escaped(channels[channel]), "grid"_a = grid, "rank"_a = 2 + dimensions,
                          "sample"_a = sample, "channel"_a = channel, "zeros"_a = last_axes({0, 0, 0}),
                          "ones"_a = last_axes({1, 1, 1}), "space"_a = last_axes(shape.space()), "n"_a = shape.n,
                          "c"_a = shape.c, "file"_a = escaped(file.filename()));
    }
    text += "   </Grid>\n";
  }
  return text + "  </Grid>\n </Domain>\n</Xdmf>\n";
}

}  // namespace whorl::io
