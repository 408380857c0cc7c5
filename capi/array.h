// A caller's array, checked, with its axes put in the model's order.
#pragma once

#include <whorl/capi/whorl_c.h>
#include <whorl/core/shape.h>

#include <string>

namespace whorl::capi {

/// Of an array, whatever the order of its axes.
struct Sizes {
  Shape frame;
  Index frames = 1;

  bool operator==(const Sizes&) const = default;
};

/// The letters that a caller gave to the axes of an array.
class Axes {
 public:
  /// `title` names the array in errors. `space` has the letters of the space axes that it needs, the model's slowest
  /// first.
  Axes(std::string title, const char* letters, std::string space);

  const std::string& title() const { return title_; }
  const std::string& letters() const { return letters_; }

  /// An axis that is left out gets 1.
  Sizes gather(const std::int64_t* numbers) const;
  /// Refuses to leave out an axis that is longer than 1.
  void scatter(Sizes sizes, std::int64_t* numbers) const;

  /// The same as `gather`, but it refuses what is no shape.
  Sizes sizes_of(const std::int64_t* shape) const;
  void require_shape(const Sizes& given, const Sizes& needed) const;

  /// "(c=3, y=10, x=14)"
  std::string describe(const Sizes& sizes) const;

 private:
  Index& along(char letter, Sizes& sizes) const;

  std::string title_;
  std::string letters_;
  std::string space_;
};

struct Array {
  Array(const std::string& title, const whorl_array* array, const std::string& space);

  void* frame_data(Index frame) const;

  Axes axes;
  void* data;
  bool is_double;
  Sizes sizes;
  Sizes strides;  ///< In values.
};

}  // namespace whorl::capi
