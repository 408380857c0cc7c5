// Choosing and opening data, alike in every command.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/layouts/catalog.h>
#include <whorl/io/select/statistics.h>
#include <whorl/workflows/options/option.h>

#include <whorl/io/loading/task.h>
#include <filesystem>

namespace whorl::workflows {

using Listings = std::vector<io::detail::Listing>;

OptionGroup data_options(io::Selection& selection);
Option periodic_option(std::string& axes);
Option stats_samples_option(std::optional<Index>& samples);

/// The root finds the files, and the ranks share out the listing of those that the `index` does not have as they are.
Listings list_together(const Words& paths, const dist::Group& group, const std::filesystem::path& index = {});

/// If one rank cannot open it, all fail.
io::Dataset open(const io::Selection& selection, const dist::Group& group);

/// Reads each chosen sample on one rank, and gives all ranks the same moments.
std::vector<io::Moments> measure_together(const io::Dataset& data, const dist::Group& group, io::MeasureOptions survey);

/// "300 samples of 60 x 114 with 2 channels (u, v)"
std::string describe(const io::Dataset& data);

/// "the next frame from the last 4, at a stride of 1"
std::string describe(const io::Task& task);

/// "xz", or `if_none`.
std::string letters_of(const io::AxisSet& axes, const io::Dataset& data, const std::string& if_none = "");

/// Advice, if the way in which the data is stored makes training on it slow.
std::optional<std::string> storage_warning(const io::Dataset& data, Index batch);

/// One size stands for all space axes.
std::optional<Extent> crop_for(const io::Dataset& data, std::vector<Index>& crop);

/// For data that is read with another's letters: refuses it if it says that its own stand in another order.
void require_own_axes(const io::Dataset& data);

/// Refuses data whose space axes are those that a model sees, in another order: it would be applied transposed.
void require_order(const std::string& letters, const io::Dataset& data);
/// For data that is read with the user's --axes: warns if it says that its own mean something else.
void warn_of_overridden_axes(const io::Dataset& data, const dist::Group& group);

/// Along the axes on which all samples agree.
io::Coordinates common_coordinates(const io::Dataset& data);

/// All that it is read from, each once.
Words files_of(const io::Dataset& data);

}  // namespace whorl::workflows
