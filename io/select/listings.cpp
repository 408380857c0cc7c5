#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/layouts/formats/raw.h>
#include <whorl/io/layouts/names.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/select/listings.h>
#include <whorl/io/storage/array_reader.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <cmath>

namespace whorl::io::detail {
namespace {

/// Whether a listing depends only on its own file. Otherwise it may be stale even though that file is unchanged.
bool stands_alone(const Listing& listing) {
  return listing.defect.empty() && listing.format != FileFormat::raw &&
         std::ranges::none_of(listing.arrays, [](const Array& array) {
           return !array.defect.empty() || array.lacks_source || !array.sources.empty();
         });
}

bool may_hold_times(const Array& array) {
  const bool is_named = std::ranges::count(time_names, array.name()) > 0;
  return (is_named || (array.ancillary && array.letter == 't')) && array.is_list() && array.values() >= 1 &&
         array.values() <= limits::times_in_a_list;
}

void add_time_lists(Listing& listing) {
  for (const std::vector<Array>* arrays : {&listing.arrays, &listing.scalars}) {
    for (const Array& array : *arrays) {
      if (listing.is_one_array || !may_hold_times(array)) continue;
      TimeList& list = listing.times[array.path];
      try {
        require(array.defect.empty(), "Cannot read {}: {}.", array.title(), array.defect);
        list = TimeList::of(read_small_array(array), array.type);
      } catch (const InputError& error) {
        list.defect = error.what();
      }
      list.units = array.units;
      list.calendar = array.calendar;
    }
  }
}

/// The ends show which way an axis runs, without every rank having to read every file's coordinates.
void add_ends_of_coordinates(Listing& listing) {
  ArrayReader reader(/*masks=*/true, /*cache_bytes=*/0);
  for (Array& array : listing.arrays) {
    if (array.letter < 'x' || array.shape.size() != 1 || array.shape[0] < 2 || !array.defect.empty() ||
        array.storage == Storage::flexi || listing.is_one_array)
      continue;
    std::vector<double> ends(2);
    try {
      reader.read(array, {{.count = 2, .step = array.shape[0] - 1}}, ends.data());
    } catch (const InputError&) {
      continue;  // it is reported if the coordinate is used
    }
    if (std::isfinite(ends[0] - ends[1])) array.ends = std::move(ends);
  }
}

Listing list_with_times(const std::string& file, const RawLayout& raw) {
  try {
    Listing listing = list_file(file, raw);
    add_time_lists(listing);
    add_ends_of_coordinates(listing);
    return listing;
  } catch (const InputError& error) {
    return {.file = file, .defect = error.what()};
  }
}

}  // namespace

std::vector<std::string> files_named_by(const Selection& selection) {
  check_raw_layout(selection.raw);
  return find_files(selection.paths, Empty::refused, selection.raw.shape.empty() ? Kinds::known_formats : Kinds::any);
}

std::vector<Listing> list_files(std::span<const std::string> files, const RawLayout& raw, std::vector<Listing> known) {
  std::map<std::string, Listing*> by_file;
  for (Listing& listing : known) by_file[listing.file] = &listing;
  std::vector<Listing> listings;
  listings.reserve(files.size());
  ProgressMeter meter("Listing files", std::ssize(files));
  for (const std::string& file : files) {
    const auto found = by_file.find(file);
    const bool still_holds =
        found != by_file.end() && stands_alone(*found->second) && found->second->stamp == input_stamp_if_any(file);
    listings.push_back(still_holds ? std::move(*found->second) : list_with_times(file, raw));
    meter.advance();
  }
  return listings;
}

}  // namespace whorl::io::detail
