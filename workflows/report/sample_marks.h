// A run's marks.json: short hashes by which its training samples are recognised in another file.
#pragma once

#include <whorl/io/select/dataset.h>

#include <filesystem>

namespace whorl::workflows {

/// Writes a mark for each sample, or for 100,000 that are spread over the data if it has more.
void write_marks(const std::filesystem::path& file, const io::Dataset& training);

/// Returns whether any sample of the data, chosen in the same way, has one of the file's marks. Refuses a damaged file.
bool has_marked_sample(const std::filesystem::path& file, const io::Dataset& data);

}  // namespace whorl::workflows
