// What a data set's own attributes say, by Whorl's, HDF5's, NetCDF's and MATLAB's customs.
#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/hdf5_access.h>
#include <whorl/io/layouts/hdf5_listing.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

namespace whorl::io::detail {
namespace {

using hdf5::Handle;

/// One scale for each axis, where it has any.
std::vector<Handle> scales_of(hid_t data_set, std::size_t rank) {
  std::vector<Handle> scales(rank);
  if (H5Aexists(data_set, "DIMENSION_LIST") <= 0) return scales;
  const Handle attribute(H5Aopen(data_set, "DIMENSION_LIST", H5P_DEFAULT));
  const Handle type(H5Tvlen_create(H5T_STD_REF_OBJ));
  std::vector<hvl_t> lists(rank);
  if (hdf5::shape_of(*Handle(H5Aget_space(*attribute))) != std::vector{static_cast<Index>(rank)} ||
      H5Aread(*attribute, *type, lists.data()) < 0)
    return scales;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (lists[axis].len > 0) scales[axis] = Handle(H5Rdereference2(data_set, H5P_DEFAULT, H5R_OBJECT, lists[axis].p));
    H5free_memory(lists[axis].p);
  }
  return scales;
}

char letter_of_scale(hid_t scale) {
  const char by_attribute = letter_for(hdf5::text_attribute(scale, "axis").value_or(""));
  if (by_attribute != 0) return by_attribute;
  const std::string path =
      hdf5::text_from([&](char* text, std::size_t size) { return H5Iget_name(scale, text, size); });
  const char by_name = letter_for(path.substr(path.rfind('/') + 1));
  return by_name != 0 ? by_name : letter_for(hdf5::text_attribute(scale, "NAME").value_or(""));
}

/// '?' for an axis that has no label or scale, or none that says what it is.
std::string letters_from_dimensions(hid_t data_set, std::size_t rank) {
  std::vector<std::string> labels = hdf5::texts_attribute(data_set, "DIMENSION_LABELS");
  labels.resize(rank);
  const std::vector<Handle> scales = scales_of(data_set, rank);
  std::string letters;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    char letter = letter_for(labels[axis]);
    if (letter == 0 && scales[axis].valid()) letter = letter_of_scale(*scales[axis]);
    letters += letter != 0 ? letter : '?';
  }
  return letters;
}

/// HDF5's fill value is what an unwritten cell reads as, but a small one, such as 0 or -1, is as likely to be data.
std::optional<double> telling_fill_value(hid_t properties) {
  H5D_fill_value_t status = H5D_FILL_VALUE_UNDEFINED;
  double value = 0;
  if (H5Pfill_value_defined(properties, &status) < 0 || status != H5D_FILL_VALUE_USER_DEFINED ||
      H5Pget_fill_value(properties, H5T_NATIVE_DOUBLE, &value) < 0 || std::abs(value) < 999) {
    return std::nullopt;
  }
  return value;
}

}  // namespace

char letter_for(std::string name) {
  static const std::map<std::string, char> words{
      {"time", 't'},       {"times", 't'},     {"step", 't'},        {"snapshot", 't'},   {"frame", 't'},
      {"lon", 'x'},        {"longitude", 'x'}, {"west", 'x'},        {"lat", 'y'},        {"latitude", 'y'},
      {"south", 'y'},      {"lev", 'z'},       {"level", 'z'},       {"plev", 'z'},       {"depth", 'z'},
      {"height", 'z'},     {"altitude", 'z'},  {"bottom", 'z'},      {"comp", 'c'},       {"component", 'c'},
      {"components", 'c'}, {"channel", 'c'},   {"c", 'c'},           {"sample", 'n'},     {"batch", 'n'},
      {"member", 'n'},     {"ensemble", 'n'},  {"realization", 'n'}, {"trajectory", 'n'}, {"n", 'n'}};
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (name.starts_with("n_")) name.erase(0, 2);
  if (name == "sim_time" || name == "valid_time") return 't';
  if (name.ends_with("_level")) return 'z';
  const std::string word = name.substr(0, name.find_first_of("_- "));
  if (const auto found = words.find(word); found != words.end()) return found->second;
  for (const char letter : {'t', 'x', 'y', 'z'}) {
    const std::string alone(1, letter);
    const bool is_staggered = letter != 't' && word.size() == 2 && word[0] == letter &&
                              std::string_view("tuvwcfghm").find(word[1]) != std::string_view::npos;
    if (word == alone || word == "n" + alone || word == alone + "coor" || word == alone + "dim" || is_staggered)
      return letter;
  }
  return 0;
}

void read_attributes(hid_t data_set, hid_t properties, Array& array) {
  if (const std::optional<double> fill = telling_fill_value(properties)) array.fill_values.push_back(*fill);
  for (const char* name : {"_FillValue", "missing_value"}) {
    std::ranges::copy(hdf5::numbers_attribute(data_set, name), std::back_inserter(array.fill_values));
    const std::string text = hdf5::text_attribute(data_set, name).value_or("");
    if (double value = 0; std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc())
      array.fill_values.push_back(value);
  }
  constexpr double netcdf_default = 9.9692099683868690e36;
  if (array.fill_values.empty() && H5Aexists(data_set, "DIMENSION_LIST") > 0)
    array.fill_values.push_back(netcdf_default);
  std::erase_if(array.fill_values, [](double value) { return !std::isfinite(value); });  // invalid anyway
  for (const double scale : hdf5::numbers_attribute(data_set, "scale_factor")) array.scale = scale;
  for (const double offset : hdf5::numbers_attribute(data_set, "add_offset")) array.offset = offset;
  if (hdf5::text_attribute(data_set, "_Unsigned") == "true" && array.type.kind == NumberType::Kind::signed_integer) {
    array.defect =
        "it holds unsigned integers in a signed type, which cannot be read. Store them as NetCDF-4's unsigned types";
  }

  if (H5Aexists(data_set, "MATLAB_empty") > 0) array.shape.assign(array.shape.size(), 0);  // it holds only its sizes
  array.ancillary = hdf5::text_attribute(data_set, "CLASS") == "DIMENSION_SCALE" ||
                    hdf5::text_attribute(data_set, "MATLAB_class") == "char";
  array.series = hdf5::text_attribute(data_set, "whorl_series").value_or("");
  array.axes = hdf5::text_attribute(data_set, "axes").value_or("");
  if (!describes_itself(array)) array.axes = letters_from_dimensions(data_set, array.shape.size());
}

}  // namespace whorl::io::detail
