#include <whorl/core/check.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/layouts/hdf5/listing.h>
#include <whorl/io/layouts/hdf5/virtual_mapping.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <numeric>

namespace whorl::io::detail {
namespace {

namespace fs = std::filesystem;
using hdf5::Handle;

/// Returns the path at which HDF5 would find a source file, or an empty string if there is none.
std::string locate(const std::string& source, const fs::path& holder) {
  if (source == ".") return holder;
  const fs::path relative = fs::path(source).is_absolute() ? fs::path(source).filename() : fs::path(source);
  std::vector<fs::path> places{fs::path(source).is_absolute() ? source : "", holder.parent_path() / relative, relative};
  if (const char* prefix = std::getenv("HDF5_VDS_PREFIX"))
    places.insert(places.begin() + 1, hdf5::with_origin(prefix, holder) / relative);
  std::error_code ignored;
  const auto found = std::ranges::find_if(places, [&](const fs::path& place) { return fs::exists(place, ignored); });
  return found != places.end() ? found->string() : "";
}

/// HDF5 replaces %b by a block's number, and %% by %.
std::string with_block_number(const std::string& pattern, Index block) {
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool is_escaped = pattern[i] == '%';
    if (is_escaped) ++i;
    name += is_escaped && pattern[i] == 'b' ? std::to_string(block) : pattern.substr(i, 1);
  }
  return name;
}

/// The indices that a regular selection takes along one axis: blocks of equal length at equal distances.
struct Blocks {
  static constexpr Index unlimited = -1;

  Index start = 0;
  Index stride = 1;
  Index block = 1;
  Index count = 0;  ///< Of the indices, and not of the blocks.

  Index at(Index number) const { return start + number / block * stride + number % block; }
  Index count_below(Index end) const {
    return end <= start ? 0 : (end - start) / stride * block + std::min(block, (end - start) % stride);
  }
  /// After so many indices, the distances between them repeat.
  Index period() const { return stride == block ? 1 : block; }
};

using RegularSelection = std::vector<Blocks>;

RegularSelection all_of_shape(const Indices& shape) {
  RegularSelection axes;
  for (const Index size : shape) axes.push_back({.count = size});
  return axes;
}

/// Returns no axes for the selection "all", and nothing for one that is irregular.
std::optional<RegularSelection> regular_selection(const Handle& space) {
  if (H5Sget_select_type(*space) == H5S_SEL_ALL) return RegularSelection();
  std::array<std::array<hsize_t, H5S_MAX_RANK>, 4> numbers{};
  auto& [start, stride, count, block] = numbers;
  if (H5Sget_select_type(*space) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(*space) <= 0 ||
      H5Sget_regular_hyperslab(*space, start.data(), stride.data(), count.data(), block.data()) < 0)
    return std::nullopt;
  RegularSelection axes;
  for (int axis = 0; axis < H5Sget_simple_extent_ndims(*space); ++axis) {
    const bool is_unlimited = count.at(axis) == H5S_UNLIMITED || block.at(axis) == H5S_UNLIMITED;
    const hsize_t length = block.at(axis) == H5S_UNLIMITED ? 1 : block.at(axis);
    const hsize_t distance = count.at(axis) == 1 ? length : stride.at(axis);
    const hsize_t blocks = is_unlimited ? 1 : count.at(axis);
    if (std::max({start.at(axis), distance, blocks}) >= hsize_t{1} << 31U || length < 1 || length > distance)
      return std::nullopt;
    axes.push_back({.start = static_cast<Index>(start.at(axis)),
                    .stride = static_cast<Index>(distance),
                    .block = static_cast<Index>(length),
                    .count = is_unlimited ? Blocks::unlimited : static_cast<Index>(blocks * length)});
  }
  return axes;
}

std::vector<std::size_t> long_axes_of(const RegularSelection& selection) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < selection.size(); ++axis) {
    if (selection[axis].count != 1) axes.push_back(axis);
  }
  return axes;
}

Hyperslab as_hyperslab(const RegularSelection& selection) {
  Hyperslab slab;
  for (const Blocks& axis : selection)
    slab.push_back({.first = axis.start, .count = axis.count, .step = axis.at(1) - axis.start});
  return slab;
}

/// A mapping as the file states it.
struct StatedMapping {
  Mapping names;
  RegularSelection target;
  RegularSelection from;
  std::optional<std::size_t> unlimited;  ///< The target's axis.
};

class LayoutBuilder {
 public:
  LayoutBuilder(hid_t data_set, hid_t properties, int nesting)
      : holder_(hdf5::file_holding(data_set)), properties_(properties), nesting_(nesting) {
    std::size_t count = 0;
    H5Pget_virtual_count(properties, &count);
    // The data set's own space would make the library open every source of an unlimited mapping.
    layout_.shape = hdf5::shape_of(*Handle(count > 0 ? H5Pget_virtual_vspace(properties, 0) : H5Dget_space(data_set)));
    for (std::size_t i = 0; i < count; ++i) add_stated(i);
  }

  VirtualLayout build() && {
    for (const auto& [axis, extent] : extents_) set_length(axis, extent);
    for (StatedMapping& mapping : stated_) {
      if (mapping.unlimited) end_with_the_shape(mapping);
      if (!add_hyperslabs(mapping)) add_irregular(mapping.names);
    }
    layout_.has_holes =
        !layout_.is_regular && (!extents_.empty() || points_ < static_cast<double>(product(layout_.shape)));
    return std::move(layout_);
  }

 private:
  /// What the mappings say of the length of an unlimited axis.
  struct UnlimitedAxis {
    Index first_missing = std::numeric_limits<Index>::max();
    Index end = 0;  ///< Of the last index that any source has.
  };

  Mapping names_of(const std::string& source, const std::string& path, Index block) const {
    Mapping names{.source = with_block_number(source, block), .path = with_block_number(path, block)};
    if (!names.path.starts_with('/')) names.path.insert(names.path.begin(), '/');
    names.found = locate(names.source, holder_);
    return names;
  }

  Indices shape_of_source(const Mapping& names) {
    const Array source = describe_data_set(names.found, names.path, nesting_ + 1);
    layout_.completeness = std::max(layout_.completeness, source.completeness);
    return source.shape;
  }

  void add_irregular(const Mapping& names) {
    layout_.is_regular = false;
    layout_.mappings.push_back(names);
  }

  void add_stated(std::size_t i) {
    const auto text_of = [&](const auto get) {
      return hdf5::text_from([&](char* text, std::size_t size) { return get(properties_, i, text, size); });
    };
    const std::string source = text_of(H5Pget_virtual_filename);
    const std::string path = text_of(H5Pget_virtual_dsetname);
    const Handle target_space(H5Pget_virtual_vspace(properties_, i));
    if (H5Sget_select_type(*target_space) == H5S_SEL_NONE) return;
    points_ += static_cast<double>(H5Sget_select_npoints(*target_space));
    const std::optional<RegularSelection> target = regular_selection(target_space);
    const std::optional<RegularSelection> from = regular_selection(Handle(H5Pget_virtual_srcspace(properties_, i)));
    if (!target || !from || (!target->empty() && target->size() != layout_.shape.size())) {
      add_irregular(names_of(source, path, 0));
      return;
    }
    StatedMapping mapping{.names = names_of(source, path, 0),
                          .target = target->empty() ? all_of_shape(layout_.shape) : *target,
                          .from = *from};
    const auto unlimited = std::ranges::find(mapping.target, Blocks::unlimited, &Blocks::count);
    const auto axis = static_cast<std::size_t>(unlimited - mapping.target.begin());
    if (unlimited == mapping.target.end()) {
      stated_.push_back(std::move(mapping));
    } else if (std::ranges::count(*from, Blocks::unlimited, &Blocks::count) > 0) {
      add_unlimited(std::move(mapping), axis);
    } else {
      add_numbered_sources(std::move(mapping), axis, source, path);
    }
  }

  void note_extent(std::size_t axis, const Blocks& target, Index count) {
    UnlimitedAxis& extent = extents_[axis];
    extent.first_missing = std::min(extent.first_missing, target.at(count));
    if (count > 0) extent.end = std::max(extent.end, target.at(count - 1) + 1);
  }

  void add_unlimited(StatedMapping mapping, std::size_t axis) {
    mapping.unlimited = axis;
    extents_.try_emplace(axis);
    if (!mapping.names.is_missing()) {
      const Indices shape = shape_of_source(mapping.names);
      require(shape.size() == mapping.from.size(), "its source {} has the shape {}, which does not fit it",
              mapping.names.source, format_shape(shape));
      const auto from = std::ranges::find(mapping.from, Blocks::unlimited, &Blocks::count);
      note_extent(axis, mapping.target[axis], from->count_below(shape[from - mapping.from.begin()]));
    }
    stated_.push_back(std::move(mapping));
  }

  /// Each block of the target has a source of its own. As in HDF5, the series ends at the first one that is missing.
  void add_numbered_sources(StatedMapping mapping, std::size_t axis, const std::string& source,
                            const std::string& path) {
    const Blocks all = mapping.target[axis];
    const bool is_numbered = with_block_number(source + path, 0) != with_block_number(source + path, 1);
    require(is_numbered, "its mapping from {} is damaged", source);
    Index block = 0;
    for (;; ++block) {
      mapping.names = names_of(source, path, block);
      if (mapping.names.is_missing() ||
          H5Lexists(*hdf5::open_file(mapping.names.found), mapping.names.path.c_str(), H5P_DEFAULT) <= 0)
        break;
      mapping.target[axis] = {.start = all.at(block * all.block), .count = all.block};
      stated_.push_back(mapping);
    }
    require(block > 0, "its source {} is missing", mapping.names.source);
    note_extent(axis, all, block * all.block);
  }

  void set_length(std::size_t axis, const UnlimitedAxis& extent) {
    if (extent.first_missing == std::numeric_limits<Index>::max()) {
      layout_.shape[axis] = std::max<Index>(layout_.shape[axis], 1);  // every source is missing, which a read will say
      return;
    }
    layout_.shape[axis] = std::min(extent.first_missing, extent.end);
    if (extent.first_missing < extent.end)
      layout_.completeness = std::max(layout_.completeness, Completeness::cut_short);
  }

  void end_with_the_shape(StatedMapping& mapping) const {
    for (std::size_t axis = 0; axis < mapping.target.size(); ++axis) {
      Blocks& target = mapping.target[axis];
      if (target.count != Blocks::unlimited) continue;
      target.count = target.count_below(layout_.shape[axis]);
      for (Blocks& from : mapping.from) from.count = from.count == Blocks::unlimited ? target.count : from.count;
    }
  }

  /// Cuts a mapping into pairs of hyperslabs. Returns false if its two selections differ in shape.
  bool add_hyperslabs(StatedMapping& stated) {
    if (std::ranges::any_of(stated.target, [](const Blocks& axis) { return axis.count <= 0; })) return true;
    const bool is_strided = std::ranges::all_of(stated.target, [](const Blocks& axis) { return axis.period() == 1; });
    if (stated.from.empty() && is_strided) {
      layout_.mappings.push_back(stated.names);
      layout_.mappings.back().target = as_hyperslab(stated.target);
      return true;
    }
    if (stated.from.empty())
      stated.from = stated.names.is_missing() ? stated.target : all_of_shape(shape_of_source(stated.names));
    const std::vector<std::size_t> to = long_axes_of(stated.target);
    const std::vector<std::size_t> from = long_axes_of(stated.from);
    const auto are_alike = [&](std::size_t a, std::size_t b) { return stated.target[a].count == stated.from[b].count; };
    if (!std::ranges::equal(to, from, are_alike)) return false;

    std::vector pieces{stated.names};
    pieces[0].target = as_hyperslab(stated.target);
    pieces[0].from = as_hyperslab(stated.from);
    for (std::size_t i = 0; i < to.size(); ++i) {
      const Blocks& target = stated.target[to[i]];
      const Blocks& source = stated.from[from[i]];
      const Index period = std::min(std::lcm(target.period(), source.period()), target.count);
      if (period * std::ssize(pieces) + std::ssize(layout_.mappings) > limits::files) return false;
      std::vector<Mapping> finer;
      for (Index k = 0; k < period; ++k) {
        const Index count = divide_up(target.count - k, period);
        for (Mapping piece : pieces) {
          piece.target[to[i]] = {.first = target.at(k), .count = count, .step = target.at(k + period) - target.at(k)};
          piece.from[from[i]] = {.first = source.at(k), .count = count, .step = source.at(k + period) - source.at(k)};
          finer.push_back(std::move(piece));
        }
      }
      pieces = std::move(finer);
    }
    std::ranges::move(pieces, std::back_inserter(layout_.mappings));
    return true;
  }

  std::string holder_;
  hid_t properties_;
  int nesting_;
  VirtualLayout layout_;
  std::vector<StatedMapping> stated_;
  std::map<std::size_t, UnlimitedAxis> extents_;
  double points_ = 0;  // that the mappings cover, if none is unlimited
};

}  // namespace

VirtualLayout VirtualLayout::of(hid_t data_set, hid_t properties, int nesting) {
  require(nesting <= most_nesting, "it is a virtual data set whose sources lead back to it, or more than {} deep",
          most_nesting);
  return LayoutBuilder(data_set, properties, nesting).build();
}

}  // namespace whorl::io::detail
