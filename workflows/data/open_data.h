// Opening data on all ranks together, and checking that it fits its use.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/io/select/statistics.h>
#include <whorl/workflows/support/context.h>
#include <whorl/workflows/support/words.h>

#include <filesystem>
#include <optional>

namespace whorl::workflows {

/// The names, shapes and types of the arrays in each of some files.
using Listings = std::vector<io::detail::Listing>;

/// Lists the files that a selection names, sharing the work between the ranks. A file is not opened if `index`, a cache
/// from an earlier run, has an entry for it that is up to date.
Listings list_together(const io::Selection& selection, const dist::Group& group,
                       const std::filesystem::path& index = {});

/// Opens the data on every rank. If one rank cannot open it, all throw.
io::Dataset open(const io::Selection& selection, const dist::Group& group);

/// Returns each channel's moments, the same on all ranks. Each chosen sample is read by only one rank.
std::vector<io::Moments> measure_together(const io::Dataset& data, const dist::Group& group, io::MeasureOptions survey);

/// Returns the extent of a crop, or nothing if `crop` is empty. A single size is expanded in place to all space axes.
std::optional<Extent> crop_for(const io::Dataset& data, std::vector<Index>& crop);

/// Checks data that is read with the training data's axes. Refuses it if its files name them in another order.
void require_own_axes(const io::Dataset& data);

/// Refuses data whose space axes are the model's `letters` in another order, since the model would see it transposed.
void require_order(const std::string& letters, const io::Dataset& data);

/// Warns if the selection's `axes` contradict the axes that the files name.
void warn_of_overridden_axes(const io::Dataset& data, const Context& context);

/// Says what the reader passed over, reordered, cut short or assumed.
void say_notes(const io::Dataset& data, const Context& context);

/// Returns the coordinates along each axis on which all samples agree. Those of the other axes are empty.
io::Coordinates common_coordinates(const io::Dataset& data);

/// Returns each file that the data is read from, once.
Words files_of(const io::Dataset& data);

}  // namespace whorl::workflows
