// What an archive leaves out of its source files, and what else the user must hear of before they are encoded.
#pragma once

#include <whorl/io/support/hyperslab.h>

#include <string>
#include <string_view>

namespace whorl::io::detail {

struct Remark {
  enum class Kind : std::uint8_t {
    too_large,              ///< The array is left out.
    too_sparse,             ///< The array is left out, since finding its written chunks would take too long.
    flexi_solution,         ///< The state's polynomials are left out, and only the fields computed from them are kept.
    unreadable,             ///< The object is left out, because it or one of its sources cannot be read.
    unreadable_attributes,  ///< The object's attributes are left out, because this HDF5 library cannot read them.
    sliced,                 ///< The user's slice leaves out a part of the field.
    components_too_large,   ///< The field's components that are not encoded are too large to carry along.
    components_inexact,     ///< They are left out, because they cannot be read exactly.
    other_file,             ///< The file is left out, since no field is encoded from it.
    linked_file,            ///< The file is left out, but the values that fields take from it are encoded.
    // With the kinds below, nothing is left out.
    not_sliced,          ///< The array is carried whole, since it is unclear along which axes it lies.
    carried_field,       ///< The array is carried, although it has as many values as a field.
    components_carried,  ///< The field's components that are not encoded are carried along.
  };

  /// An axis of which only some indices are encoded.
  struct Cut {
    std::string axis;  ///< Its letter.
    Index length = 0;
    StridedRange kept;
  };

  Kind kind = Kind::too_large;
  std::string file;
  std::string path;       ///< Empty if the whole file is meant.
  double bytes = 0;       ///< 0 if unknown.
  std::vector<Cut> cuts;  ///< Empty if the whole array is meant.

  bool is_omission() const { return kind < Kind::not_sliced; }
};

std::string pack_remarks(const std::vector<Remark>& remarks);
/// Throws an InputError that names `archive` unless the bytes are from `pack_remarks`.
std::vector<Remark> unpack_remarks(std::string_view bytes, const std::string& archive);

}  // namespace whorl::io::detail
