#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/io/support/limits.h>

#include <algorithm>

namespace whorl::io::detail {
namespace {

/// Where the files say what their axes are, one of length 1 stands for the whole length that other fields have.
void let_short_axes_repeat(const std::vector<Array>& arrays, std::size_t letters,
                           std::vector<std::vector<int>>& places) {
  Indices longest(letters);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    for (std::size_t axis = 0; axis < places[i].size(); ++axis)
      longest[places[i][axis]] = std::max(longest[places[i][axis]], arrays[i].shape[axis]);
  }
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    for (std::size_t axis = 0; axis < places[i].size(); ++axis) {
      if (arrays[i].axes[axis] != 'c' && arrays[i].shape[axis] == 1 && longest[places[i][axis]] > 1)
        places[i][axis] = no_letter;
    }
  }
}

Field select_field(Array array, const std::vector<int>& places, const Selection& selection,
                   const std::vector<std::string>& ranges) {
  Field field;
  for (std::size_t axis = 0; axis < places.size(); ++axis) {
    const int place = places[axis];
    if (place == no_letter) {
      field.axes.push_back({.role = Role::sample, .letter = no_letter, .steps = {.count = 1}});
      continue;
    }
    const StridedRange steps = parse_range(ranges[place], array.shape[axis], selection.slice);
    require(steps.count > 0, "{} {}: '{}' selects nothing from the axis {} of {}, whose length is {}.", "slice"_option,
            selection.slice, ranges[place], selection.axes[place], array.title(), array.shape[axis]);
    field.axes.push_back({.role = role_of(selection.axes[place]), .letter = place, .steps = steps});
  }
  field.array = std::move(array);
  return field;
}

}  // namespace

Index Field::components() const {
  Index count = 1;
  for (const Axis& axis : axes) count *= axis.role == Role::channel ? axis.steps.count : 1;
  return count;
}

Hyperslab Field::selected() const {
  Hyperslab slab;
  for (const Axis& axis : axes) slab.push_back(axis.steps);
  return slab;
}

std::vector<std::string> Field::channel_names(const std::string& field) const {
  std::vector<std::string> names{field};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].role != Role::channel) continue;
    const bool is_named =
        !array.components.empty() && array.axes[axis] == 'c' && components() == axes[axis].steps.count;
    const StridedRange& steps = axes[axis].steps;
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (Index i = steps.first; i <= steps.last(); i += steps.step)
        longer.push_back(is_named ? array.components[i] : fmt::format("{}[{}]", name, i));
    }
    names = std::move(longer);
  }
  return names;
}

Block::Block(std::vector<Array> arrays, const Selection& selection, const std::vector<std::string>& ranges,
             const std::string& described)
    : letters(selection.axes), counts(letters.size(), 1) {
  std::vector<std::vector<int>> places;
  for (const Array& array : arrays) {
    require(std::ranges::count(array.shape, 0) == 0, "{} is empty: its shape is {}.", array.title(),
            format_shape(array.shape));
    places.push_back(assign_letters(array, letters, described));
  }
  const auto has_all = [&](const Array& array) { return array.shape.size() >= letters.size(); };
  if (described.size() == letters.size()) {
    let_short_axes_repeat(arrays, letters.size(), places);
  } else if (std::ranges::none_of(arrays, has_all)) {
    refuse_axes(arrays.front(), letters);
  }

  std::vector<const Array*> counted_by(letters.size());
  fields.reserve(arrays.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    Field& field = fields.emplace_back(select_field(std::move(arrays[i]), places[i], selection, ranges));
    field.first_channel = std::exchange(channels, channels + field.components());
    require(channels <= limits::channels, "With {}, there are more than {} channels, which is the limit. Check {}.",
            field.array.title(), limits::channels, "axes"_option);
    for (const auto& [role, letter, steps] : field.axes) {
      if (role == Role::channel || letter == no_letter) continue;
      if (const Array* other = std::exchange(counted_by[letter], &field.array);
          other != nullptr && counts[letter] != steps.count) {
        fail<InputError>("{} has the shape {}, but {} has {}. Choose {} of one shape, or cut them to one with {}.",
                         other->title(), format_shape(other->shape), field.array.title(),
                         format_shape(field.array.shape), "fields"_option, "slice"_option);
      }
      counts[letter] = steps.count;
    }
  }

  // In doubles, since fields that repeat one another's axes can multiply up to anything.
  double sample_count = 1;
  auto sample_bytes = static_cast<double>(channels * sizeof(float));
  for (std::size_t letter = 0; letter < letters.size(); ++letter) {
    (role_of(letters[letter]) == Role::sample ? sample_count : sample_bytes) *= static_cast<double>(counts[letter]);
    if (role_of(letters[letter]) == Role::space) extent = {extent[1], extent[2], counts[letter]};
  }
  require(sample_bytes <= static_cast<double>(limits::sample_bytes),
          "A sample of {} takes more than 1 TiB, which is the limit. Check {}, or cut it with {}.",
          fields.front().array.title(), "axes"_option, "slice"_option);
  samples.count = static_cast<Index>(std::min<double>(sample_count, limits::samples + 1));
}

Index Block::time_steps() const {
  const std::size_t time = letters.find('t');
  return time == std::string::npos ? 1 : counts[time];
}

Index Block::inner_samples() const {
  Index inner = 1;
  for (std::size_t letter = letters.find('t') + 1; letter < letters.size(); ++letter)
    inner *= role_of(letters[letter]) == Role::sample ? counts[letter] : 1;
  return inner;
}

bool Block::is_snapshot() const {
  // An n before the space axes may well count times. One among them, as in "znx", cuts a snapshot into planes.
  return time_steps() == 1 && (lanes() == 1 || letters.find('n') > letters.find_first_of("xyz"));
}

Block Block::with_steps(const StridedRange& steps, std::size_t letter) const {
  Block part = *this;
  part.samples.count = samples.count / counts[letter] * steps.count;
  part.counts[letter] = steps.count;
  for (Field& field : part.fields) {
    const auto axis = std::ranges::find(field.axes, static_cast<int>(letter), &Field::Axis::letter);
    if (axis != field.axes.end())
      axis->steps = {.first = axis->steps.first + steps.first * axis->steps.step,
                     .count = steps.count,
                     .step = axis->steps.step * steps.step};
  }
  if (letters[letter] != 't') return part;
  part.times.values.clear();
  for (Index i = steps.first; i <= steps.last() && !times.values.empty(); i += steps.step)
    part.times.values.push_back(times.values[i]);
  return part;
}

void Block::require_like(const Block& first) const {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Array& theirs = first.fields[i].array;
    if (const Array& ours = fields[i].array;
        !ours.components.empty() && !theirs.components.empty() && ours.components != theirs.components) {
      fail<InputError>("{} holds the channels {}, but {} holds {}. Narrow {}.", theirs.title(),
                       fmt::join(theirs.components, ", "), ours.title(), fmt::join(ours.components, ", "),
                       "data"_option);
    }
    if (fields[i].components() == first.fields[i].components()) continue;
    fail<InputError>("{} has {} components, but {} has {}. Check {}, or choose components with {}.",
                     first.fields[i].array.title(), first.fields[i].components(), fields[i].array.title(),
                     fields[i].components(), "axes"_option, "slice"_option);
  }
}

}  // namespace whorl::io::detail
