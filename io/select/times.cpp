#include <whorl/core/error.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/layouts/file_kinds.h>
#include <whorl/io/layouts/hdf5_access.h>
#include <whorl/io/layouts/hdf5_listing.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/times.h>
#include <whorl/io/storage/array_reader.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace whorl::io {
namespace {

/// The names of times, best first. They are tried in the field's group, and then in each group around it.
constexpr std::array time_names{
    "time",           "t", "Time", "TIME", "times", "valid_time", "sim_time", "t-coordinate", "scales/sim_time",
    "dimensions/time"};

/// Looks for the times of the blocks of one file. The caller must hold `hdf5::lock()`.
class TimeFinder {
 public:
  TimeFinder(const std::string& file, Index blocks) : file_(hdf5::open_file(file)), name_(file), blocks_(blocks) {}

  /// `place` counts the file's blocks. Returns the time of each of the block's samples, or nothing.
  std::vector<double> times_in(const detail::Block& block, Index place) {
    const detail::Field& field = block.fields.front();
    const std::size_t letter = block.letters.find('t');
    const auto axis = std::ranges::find(field.axes, static_cast<int>(letter), &detail::Field::Axis::letter);
    if (letter == std::string::npos || axis == field.axes.end()) {
      const std::optional<double> time = time_of_snapshot(field.array.path, place);
      return time ? std::vector(block.samples.count, *time) : std::vector<double>();
    }
    const std::vector<double> line = time_axis(field.array, axis - field.axes.begin(), place);
    if (line.empty()) return {};
    Index inner = 1;
    for (std::size_t later = letter + 1; later < block.letters.size(); ++later)
      inner *= detail::role_of(block.letters[later]) == detail::Role::sample ? block.counts[later] : 1;
    std::vector<double> times(block.samples.count);
    for (Index i = 0; i < block.samples.count; ++i)
      times[i] = line[axis->steps.first + i / inner % axis->steps.count * axis->steps.step];
    return times;
  }

 private:
  /// Returns the physical values of a scalar, a list, or MATLAB's row or column. Empty for anything else.
  const std::vector<double>& list_at(const std::string& path) {
    const auto [entry, is_new] = lists_.try_emplace(path);
    std::vector<double>& values = entry->second;
    const hdf5::Handle data_set(is_new ? H5Dopen2(*file_, path.c_str(), H5P_DEFAULT) : H5I_INVALID_HID);
    if (!data_set.valid()) return values;
    detail::Array array{.file = name_, .path = path, .stamp = detail::stamp_of(name_)};
    if (!detail::describe_data_set(*data_set, array)) {
      double number = 0;
      if (H5Sget_simple_extent_type(*hdf5::Handle(H5Dget_space(*data_set))) == H5S_SCALAR &&
          H5Dread(*data_set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &number) >= 0)
        values = {number};
      return values;
    }
    const Index length = std::ranges::max(array.shape);
    const bool is_list = std::ranges::count(array.shape, 1) + 1 >= std::ssize(array.shape);
    if (!array.defect.empty() || !is_list || detail::product(array.shape) < 1 || length > longest_list) return values;
    values.resize(length);
    try {
      detail::ArrayReader(/*masks=*/true, /*cache_bytes=*/1 << 20)
          .read(array, detail::whole(array.shape), values.data());
    } catch (const InputError&) {
      values.clear();  // a time that cannot be read must not keep the fields from being read
    }
    return values;
  }

  /// Returns the path of the dimension scale on an axis, or an empty string.
  std::string scale_on(const detail::Array& array, Index axis) const {
    const hdf5::Handle list(H5Aopen_by_name(*file_, array.path.c_str(), "DIMENSION_LIST", H5P_DEFAULT, H5P_DEFAULT));
    std::vector<hvl_t> scales(array.shape.size());
    if (!list.valid() || hdf5::shape_of(*hdf5::Handle(H5Aget_space(*list))) != detail::Indices{std::ssize(scales)} ||
        H5Aread(*list, *hdf5::Handle(H5Tvlen_create(H5T_STD_REF_OBJ)), scales.data()) < 0)
      return {};
    const hdf5::Handle scale(scales[axis].len > 0 ? H5Rdereference2(*list, H5P_DEFAULT, H5R_OBJECT, scales[axis].p)
                                                  : H5I_INVALID_HID);
    for (const hvl_t& one : scales) H5free_memory(one.p);
    if (!scale.valid()) return {};
    return hdf5::text_from([&](char* text, std::size_t size) { return H5Iget_name(*scale, text, size); });
  }

  std::vector<double> time_axis(const detail::Array& array, Index axis, Index place) {
    const Index length = array.shape[axis];
    std::vector<std::string> paths{scale_on(array, axis)};
    for (std::string group = array.path; !group.empty();) {
      group.resize(group.rfind('/'));
      for (const char* name : time_names) paths.push_back(group + "/" + name);
    }
    for (const std::string& path : paths) {
      // PDEBench also lists the time at which its last step ends.
      const Index extra = path.ends_with("/t-coordinate") ? 1 : 0;
      const std::vector<double>& line = list_at(path);
      const bool has_length = std::ssize(line) == length || std::ssize(line) == length + extra;
      if (has_length && std::ranges::any_of(line, [](double time) { return std::isfinite(time); })) return line;
    }
    const std::optional<double> time = length == 1 ? time_of_snapshot(array.path, place) : std::nullopt;
    return time ? std::vector{*time} : std::vector<double>();
  }

  /// A file of several snapshots may list their times in one array.
  std::optional<double> time_of_snapshot(std::string path, Index place) {
    for (;; path.resize(path.rfind('/'))) {
      const hdf5::Handle object(H5Oopen(*file_, path.empty() ? "/" : path.c_str(), H5P_DEFAULT));
      for (const char* name : time_names) {
        const std::vector<double> attribute = hdf5::numbers_attribute(*object, name);
        const bool is_group = H5Iget_type(*object) == H5I_GROUP;
        const std::vector<double>& list = attribute.empty() && is_group ? list_at(path + "/" + name) : attribute;
        if (list.size() == 1) return list[0];
        if (std::ssize(list) == blocks_) return list[place];
      }
      if (path.empty()) return std::nullopt;
    }
  }

  static constexpr Index longest_list = Index{1} << 25;

  hdf5::Handle file_;
  std::string name_;
  Index blocks_;
  std::map<std::string, std::vector<double>> lists_;
};

}  // namespace

std::vector<double> times_of(const Dataset& data) {
  std::vector<double> times;
  ProgressMeter meter("Reading times", std::ssize(data.blocks()));
  const auto lock = hdf5::lock();
  for (std::span<const detail::Block> rest = data.blocks(); !rest.empty();) {
    const detail::Array& array = rest.front().fields.front().array;
    if (array.in_memory || is_npy(detail::InputFile(array.file))) return {};
    const auto is_elsewhere = [&](const detail::Block& block) { return block.fields.front().array.file != array.file; };
    const Index blocks = std::ranges::find_if(rest, is_elsewhere) - rest.begin();
    TimeFinder finder(array.file, blocks);
    for (Index place = 0; place < blocks; ++place) {
      const std::vector<double> own = finder.times_in(rest[place], place);
      if (own.empty() || !std::ranges::all_of(own, [](double time) { return std::isfinite(time); })) return {};
      times.insert(times.end(), own.begin(), own.end());
    }
    meter.advance(blocks);
    rest = rest.subspan(blocks);
  }
  const auto first = times.begin() + (data.range().first - data.blocks().front().samples.first);
  return {first, first + data.size()};
}

}  // namespace whorl::io
