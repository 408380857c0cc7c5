#include <fnmatch.h>
#include <whorl/core/check.h>
#include <whorl/io/select/array_finder.h>

#include <algorithm>

namespace whorl::io::detail {
namespace {

bool is_match(const std::string& field, const Array& array) {
  const std::string& path = array.path;
  const auto matches_from = [&](std::size_t at) {
    return field == &path[at] || fnmatch(field.c_str(), &path[at], FNM_PATHNAME) == 0;
  };
  if (field == array.series) return true;
  if (field.starts_with('/')) return matches_from(0);
  for (std::size_t slash = 0; slash != std::string::npos; slash = path.find('/', slash + 1)) {
    if (matches_from(slash + 1)) return true;
  }
  return false;
}

}  // namespace

ArrayFinder::ArrayFinder(const Listing& listing) : listing_(listing) {
  for (const Array& array : listing.arrays) {
    by_name_[array.name()].push_back(&array);
    if (array.field() != array.name()) by_name_[array.field()].push_back(&array);
    if (array.lost && lost_ == nullptr) lost_ = &array;
  }
}

std::vector<const Array*> ArrayFinder::matches(const std::string& field) const {
  std::vector<const Array*> found;
  const std::string name = field.substr(field.rfind('/') + 1);
  if (name.find_first_of("*?[\\") != std::string::npos) {
    for (const Array& array : listing_.arrays) found.push_back(&array);
  } else if (const auto named = by_name_.find(name); named != by_name_.end()) {
    found = named->second;
  }
  std::erase_if(found, [&](const Array* array) { return !is_match(field, *array); });
  return found;
}

std::vector<const Array*> ArrayFinder::readable_matches(const std::string& field) const {
  std::vector<const Array*> found = matches(field);
  // A soft link beside what it points to would give the same samples twice.
  if (!std::ranges::all_of(found, &Array::soft_link)) std::erase_if(found, std::mem_fn(&Array::soft_link));
  for (const Array* array : found) require(array->defect.empty(), "Cannot read {}: {}.", array->title(), array->defect);
  // Passing over a lost group could drop a trajectory without a word.
  if (lost_ != nullptr && !field.starts_with('/')) {
    fail<InputError>("Cannot look for the field {} below {}: {}. Restore it, or give {} as paths that start with /.",
                     field, lost_->title(), lost_->defect, "fields"_option);
  }
  return found;
}

}  // namespace whorl::io::detail
