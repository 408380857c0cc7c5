// Small helpers for copying HDF5 objects. The caller must hold `hdf5::lock()`.
#pragma once

#include <whorl/core/error.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/support/hyperslab.h>

#include <compare>

namespace whorl::io::hdf5 {

/// A call of the library that failed. The message is only the cause, to which the catcher adds what was being done.
class Failure : public Error {
 public:
  using Error::Error;
};

template <class Result>
Result checked(Result result) {
  if (result < 0) throw Failure(last_error());
  return result;
}

/// Identifies an object, by whichever path or link it was reached.
struct ObjectId {
  std::string file;        ///< The canonical path of the file that holds it.
  hobj_ref_t address = 0;  ///< What a reference to it holds.

  auto operator<=>(const ObjectId&) const = default;
};

ObjectId id_of(hid_t object);

struct AttributeNames {
  std::vector<std::string> names;  ///< In the order of their creation, if the file records that.
  bool is_complete = true;         ///< False if the library cannot read them all.
};

AttributeNames attribute_names(hid_t object);

/// Whether the library has the filter, in both directions, and the filter gives every bit back.
bool is_lossless_and_available(H5Z_filter_t filter);

}  // namespace whorl::io::hdf5
