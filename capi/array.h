// A caller's array, checked, with its axes put in the model's order.
#pragma once

#include <whorl/capi/whorl_c.h>
#include <whorl/core/shape.h>

#include <string>

namespace whorl::capi {

/// An array's sizes, or its strides, in the model's order of axes.
struct Sizes {
  Shape frame;
  Index frames = 1;

  bool operator==(const Sizes&) const = default;
};

/// The letters that a caller gave to the axes of an array.
class Axes {
 public:
  /// `title` names the array in errors. `space` has the letters of the model's space axes, slowest first.
  Axes(std::string title, const char* letters, std::string space);

  const std::string& title() const { return title_; }
  const std::string& letters() const { return letters_; }

  /// Puts one number for each of the caller's axes into the model's order. An axis that the caller left out gets 1.
  Sizes gather(const std::int64_t* numbers) const;
  /// Does the reverse of `gather`. Refuses to leave out an axis that is longer than 1.
  void scatter(Sizes sizes, std::int64_t* numbers) const;

  /// Does the same as `gather`, but refuses numbers that are not a valid shape.
  Sizes sizes_of(const std::int64_t* shape) const;
  void require_shape(const Sizes& given, const Sizes& needed) const;

  /// Returns a text such as "(c=3, y=10, x=14)".
  std::string describe(const Sizes& sizes) const;

 private:
  Index& along(char letter, Sizes& sizes) const;

  std::string title_;
  std::string letters_;
  std::string space_;
};

/// A `whorl_array` that has passed all checks that need no model.
struct Array {
  Array(const std::string& title, const whorl_array* array, const std::string& space);

  void* frame_data(Index frame) const;

  Axes axes;
  void* data;
  bool is_double;
  Sizes sizes;
  Sizes strides;  ///< Counted in values, not in bytes.
};

}  // namespace whorl::capi
