// Carries the components of a field that a model does not take, and joins them with the decoded ones again.
#pragma once

#include <whorl/io/restore/skeleton_writer.h>

namespace whorl::io::detail {

Field with_all_components(Field field);

/// Returns the size of the components that the field's selection does not take, in their own type.
double bytes_of_other_components(const Field& field);

/// Those of all the file's fields are carried if they can be read exactly, and together are small enough.
OtherComponents fate_of_other_components(const Source& source);

/// Returns the carried components as packed bytes, field by field, or nothing. Each component is its StoredValues, and
/// then a bit for each that says whether its cell was never written.
std::string pack_other_components(const Source& source);

/// Whether the encoded values lie within `whole_shape`, and leave no more than can be carried.
bool fits_whole_shape(const SourceField& field);

/// Returns the values of the field's whole array. It takes the field's carried components from the front of `carried`.
/// `unwritten` stands in for a cell that the original never wrote.
FieldValues join_components(const SourceField& field, const StoredType& type, FieldValues encoded,
                            StoredValue unwritten, std::string_view& carried, const std::string& archive);

}  // namespace whorl::io::detail
