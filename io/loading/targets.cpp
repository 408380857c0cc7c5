#include <whorl/core/check.h>
#include <whorl/io/loading/neighbours.h>
#include <whorl/io/loading/targets.h>
#include <whorl/io/select/block.h>
#include <whorl/io/storage/array_reader.h>

#include <algorithm>
#include <charconv>

namespace whorl::io::detail {
namespace {

constexpr Index most_numbers = 4096;  // of one data set, for a sample

/// The numbers of a data set, or of an attribute that is described as one.
struct Numbers {
  Array array;
  std::vector<double> of_attribute;
  bool is_attribute = false;
};

Numbers numbers_beside(const Array& field, const std::string& name, const Neighbours& file, Targets::Use use) {
  if (use == Targets::Use::targets || file.find(field, name) != nullptr) return {.array = file.nearest(field, name)};
  auto [attribute, owner] = nearest_attribute(field, name);
  if (attribute.is_empty()) file.nearest(field, name, "data set or attribute");
  const Array array{.file = field.file, .path = fmt::format("{}/{}", owner, name)};
  // Some writers store a number as text.
  for (std::string& text : attribute.texts) {
    std::erase(text, ' ');
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), attribute.numbers.emplace_back());
    require(error == std::errc() && end == text.data() + text.size(), "The attribute {} is '{}', which is no number.",
            array.title(), text);
  }
  Numbers numbers{.array = array, .of_attribute = std::move(attribute.numbers), .is_attribute = true};
  numbers.array.shape = {std::ssize(numbers.of_attribute)};
  return numbers;
}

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
  Table(const Numbers& numbers, std::span<const Block> blocks, Targets::Use use) : array_(numbers.array) {
    const Array& array = array_;
    require(array.defect.empty(), "{} cannot be read: {}", array.title(), array.defect);
    const bool is_by_sample = lay_out(blocks, /*with_time=*/true);
    const Index samples = starts_.back();
    if (use == Targets::Use::parameters) {
      is_for_all_ = product(array.shape) == 1;
      require(is_for_all_ || (is_by_sample && columns_ == 1) || (lay_out(blocks, /*with_time=*/false) && columns_ == 1),
              "{} has the shape {}, but the fields beside it store {} samples. Each of {} needs one number for the "
              "file, for each trajectory or for each sample.",
              array.title(), format_shape(array.shape), samples, "parameters"_option);
      values_ = numbers.is_attribute ? numbers.of_attribute : read_small_array(array);
      columns_ = 1;
      return;
    }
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
    const Index row = is_for_all_ ? 0 : starts_[block] + stored_[block].place_of(sample);
    const auto numbers = std::span(values_).subspan(row * columns_, columns_);
    if (std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); })) return numbers;
    require(!is_for_all_, "{} is not a finite number. Mend it, or leave that file out.", array_.title());
    fail<InputError>("{} has no valid number for sample {}. Mend it, or leave that sample out with {}.", array_.title(),
                     row, "slice"_option);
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
  bool is_for_all_ = false;
  std::vector<double> values_;
};

}  // namespace

Targets::Targets(const Dataset& data, const std::vector<std::string>& data_sets, Use use) : rows_(data.size()) {
  if (const Dataset* unordered = data.unordered()) {
    // A data set that several groups share is in their stored order.
    const Targets all(*unordered, data_sets, use);
    names_ = all.names_;
    for (Index sample = 0; sample < data.size(); ++sample) rows_[sample] = all.rows_[data.origin_of(sample)];
    return;
  }
  for (const std::string& name : data_sets) read(data, name, use);
}

void Targets::read(const Dataset& data, const std::string& name, Use use) {
  // A data set may be shared with blocks beyond this subset.
  const std::span<const Block> blocks = data.whole().blocks();
  const Range wanted = data.range();
  const auto field_of = [&](Index block) -> const Array& { return blocks[block].array(); };
  std::optional<Neighbours> file;
  Index columns = 0;
  for (Index first = 0, end = 1; first < std::ssize(blocks); first = end++) {
    const std::string& path = field_of(first).file;
    if (!file || file->path() != path)
      file.emplace(field_of(first), use == Use::targets ? "targets"_option : "parameters"_option);
    const Numbers numbers = numbers_beside(field_of(first), name, *file, use);
    const Array& array = numbers.array;
    while (end < std::ssize(blocks) && field_of(end).file == path &&
           numbers_beside(field_of(end), name, *file, use).array.path == array.path)
      ++end;
    require(product(array.shape) == 1 || array.group() == field_of(first).group() ||
                file->sharers(field_of(first), name) <= end - first,
            "{} is shared with groups that {} leaves out, so it is unclear which rows are whose. Take all of "
            "them, or give each group its own.",
            array.title(), "fields"_option);
    const Table table(numbers, blocks.subspan(first, end - first), use);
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

}  // namespace whorl::io::detail
