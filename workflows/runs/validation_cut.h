// Finds where the validation samples can begin without dividing a snapshot.
#pragma once

#include <whorl/io/select/dataset.h>

namespace whorl::workflows {

/// Returns the sample nearest to `wanted`, other than sample 0, that begins a snapshot. Returns 0 if there is none.
///
/// Several samples share a snapshot if an n axis cuts it into planes or blocks. That is certain where the file calls
/// the axis a space axis, where it follows t, and where it stands in for a space axis, as in "znx". Any other n axis
/// may count independent samples, and is divided only if the data has no second array to hold out.
Index nearest_snapshot(const io::Dataset& all, Index wanted);

/// Returns the sample nearest to `wanted`, other than sample 0, that is the first of a "file" or a "folder".
Index nearest_boundary(const io::Dataset& all, Index wanted, const std::string& unit);

}  // namespace whorl::workflows
