#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/loading/targets.h>
#include <whorl/io/select/block.h>
#include <whorl/io/storage/array_reader.h>

#include <algorithm>
#include <set>

namespace whorl::io::detail {
namespace {

constexpr Index most_numbers = 4096;  // of one data set, for a sample

/// All of a file's numeric data sets, including scalars.
class Candidates {
 public:
  explicit Candidates(const Array& field) {
    Listing listing = field.format != FileFormat::raw ? list_file(field.file) : Listing{.is_one_array = true};
    require(!listing.is_one_array, "{} has no room for {}. They must lie in the same HDF5 file as their fields.",
            field.file, "targets"_option);
    for (Array& array : listing.arrays) arrays_[array.path] = std::move(array);
    for (Array& array : listing.scalars) arrays_[array.path] = std::move(array);
    for (const auto& [path, array] : arrays_) by_name_.emplace(array.name(), &array);
  }

  /// Looks in the field's own group, then in the enclosing groups, and then for the file's only data set of this name.
  const Array* find(const Array& field, const std::string& name) const {
    for (std::string group = field.path; !group.empty();) {
      group.erase(group.rfind('/'));
      const auto found = arrays_.find(name.starts_with('/') ? name : fmt::format("{}/{}", group, name));
      if (found != arrays_.end()) return &found->second;
    }
    return by_name_.count(name) == 1 ? by_name_.find(name)->second : nullptr;
  }

  /// Counts the file's fields that have this field's name and rank, and that use the same data set of targets.
  Index sharers(const Array& field, const std::string& name) const {
    const auto [first, end] = by_name_.equal_range(field.name());
    return std::count_if(first, end, [&](const auto& named) {
      return !named.second->soft_link && named.second->shape.size() == field.shape.size() &&
             find(*named.second, name) == find(field, name);
    });
  }

  const Array& nearest(const Array& field, const std::string& name) const {
    if (const Array* found = find(field, name)) return *found;
    std::set<std::string> names;
    for (const auto& [known, array] : by_name_) {
      if (names.size() < 12) names.insert(known);
    }
    fail<InputError>(
        "There is no data set {} beside {}. Among the file's are: {}. Check {}, which cannot name an attribute.", name,
        field.title(), fmt::join(names, ", "), "targets"_option);
  }

 private:
  std::map<std::string, Array> arrays_;
  std::multimap<std::string, const Array*> by_name_;
};

/// Where a block's samples lie among those that its arrays store, which the slice may have thinned out.
struct StoredSamples {
  /// Without the time axis, it counts trajectories.
  StoredSamples(const Block& block, bool with_time) {
    for (int letter = 0; letter < std::ssize(block.letters); ++letter) {
      if (role_of(block.letters[letter]) != Role::sample) continue;
      for (const Field& field : block.fields) {
        const auto axis = std::ranges::find(field.axes, letter, &Field::Axis::letter);
        if (axis == field.axes.end()) continue;
        selected.push_back(axis->steps);
        shape.push_back(block.letters[letter] == 't' && !with_time ? 1 : field.array.shape[axis - field.axes.begin()]);
        break;
      }
    }
  }

  Index place_of(Index sample) const {
    const Indices index = index_at(selected, sample);
    Index place = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) place = place * shape[axis] + index[axis] % shape[axis];
    return place;
  }

  Hyperslab selected;
  Indices shape;
};

Indices long_axes(Indices shape) {
  std::erase(shape, 1);
  return shape;
}

/// A data set's rows: one for each stored sample of the blocks that share it, or one for each of their trajectories.
class Table {
 public:
  Table(const Array& array, std::span<const Block> blocks) : array_(array) {
    require(array.defect.empty(), "{} cannot be read: {}", array.title(), array.defect);
    const bool is_by_sample = lay_out(blocks, /*with_time=*/true);
    const Index samples = starts_.back();
    // A row of the wrong length for one trajectory's samples must not pass for its components.
    require(is_by_sample || (lay_out(blocks, /*with_time=*/false) && columns_ == 1),
            "{} has the shape {}, but the fields beside it store {} samples. {} needs a number for each, in the "
            "same order of axes, or a row of them along a last axis.",
            array.title(), format_shape(array.shape), samples, "targets"_option);
    require(columns_ <= most_numbers, "{} holds {} numbers for each sample, and the limit is {}. Check {}.",
            array.title(), columns_, most_numbers, "targets"_option);
    values_ = read_small_array(array);
  }

  Index columns() const { return columns_; }

  std::span<const double> row(Index block, Index sample) const {
    const Index row = starts_[block] + stored_[block].place_of(sample);
    const auto numbers = std::span(values_).subspan(row * columns_, columns_);
    require(std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); }),
            "{} has no valid number for sample {}. Mend it, or leave that sample out with {}.", array_.title(), row,
            "slice"_option);
    return numbers;
  }

 private:
  /// Whether the array has a row for each, along one axis or along those of the fields.
  bool lay_out(std::span<const Block> blocks, bool with_time) {
    stored_.clear();
    starts_ = {0};
    Index arrays = 0;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      // The steps before and after a restart may be two blocks of one array.
      const bool is_new = i == 0 || blocks[i].array().path != blocks[i - 1].array().path;
      const Index end = starts_.back() + (is_new ? product(stored_.emplace_back(blocks[i], with_time).shape) : 0);
      if (!is_new) {
        stored_.emplace_back(blocks[i], with_time);
        starts_.back() = starts_[i - 1];
      }
      starts_.push_back(end);
      arrays += is_new ? 1 : 0;
    }
    Indices rows = long_axes(array_.shape);
    columns_ = 1;
    if (product(rows) != starts_.back() && !rows.empty()) {
      columns_ = rows.back();
      rows.pop_back();
    }
    Indices nested = stored_.front().shape;
    nested.insert(nested.begin(), arrays);
    return columns_ > 0 && product(rows) == starts_.back() && (rows.size() <= 1 || rows == long_axes(nested));
  }

  const Array& array_;
  std::vector<StoredSamples> stored_;
  Indices starts_;
  Index columns_ = 1;
  std::vector<double> values_;
};

}  // namespace

Targets::Targets(const Dataset& data, const std::vector<std::string>& data_sets) : rows_(data.size()) {
  // A data set may be shared with blocks beyond this subset.
  const std::span<const Block> blocks = data.whole().blocks();
  const Range wanted = data.range();
  const auto field_of = [&](Index block) -> const Array& { return blocks[block].fields.front().array; };
  for (const std::string& name : data_sets) {
    std::unique_ptr<Candidates> file;
    Index columns = 0;
    for (Index first = 0, end = 1; first < std::ssize(blocks); first = end++) {
      const std::string& path = field_of(first).file;
      if (first == 0 || path != field_of(first - 1).file) file = std::make_unique<Candidates>(field_of(first));
      const Array& array = file->nearest(field_of(first), name);
      while (end < std::ssize(blocks) && field_of(end).file == path && &file->nearest(field_of(end), name) == &array)
        ++end;
      require(product(array.shape) == 1 || array.group() == field_of(first).group() ||
                  file->sharers(field_of(first), name) <= end - first,
              "{} is shared with groups that {} leaves out, so it is unclear which rows are whose. Take all of "
              "them, or give each group its own.",
              array.title(), "fields"_option);
      const Table table(array, blocks.subspan(first, end - first));
      require(columns == 0 || columns == table.columns(), "{} holds {} numbers for each sample, but an earlier one {}.",
              array.title(), table.columns(), columns);
      columns = table.columns();
      for (Index block = first; block < end; ++block) {
        const Range own = blocks[block].samples;
        for (Index sample = std::max(own.first, wanted.first); sample < std::min(own.end(), wanted.end()); ++sample)
          std::ranges::copy(table.row(block - first, sample - own.first),
                            std::back_inserter(rows_[sample - wanted.first]));
      }
    }
    for (Index i = 0; i < columns; ++i) names_.push_back(columns == 1 ? name : fmt::format("{}[{}]", name, i));
  }
}

}  // namespace whorl::io::detail
