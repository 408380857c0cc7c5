// Hashes a command's input files, so that a `chmod`, a `touch` or a backup's hard link does not stop the command.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/select/dataset.h>

namespace whorl::workflows {

/// Hashes each file of which the data selects a good part. The ranks share the files. Call it within an
/// io::OutputScope, before any value is read.
void learn_contents(const io::Dataset& data, const dist::Group& group);

/// Lists again each file that has been touched since the data was opened, and throws unless it describes its fields
/// as it did then. That covers the time before the file was hashed.
void require_as_listed(const io::Dataset& data);

}  // namespace whorl::workflows
