// Draws one plane of a field, to scale and in the file's coordinates.
#pragma once

#include <whorl/io/images/canvas.h>
#include <whorl/workflows/report/reconstructions.h>

namespace whorl::workflows {

struct ColourScale {
  std::string label;
  double centre = 0;
  double limit = 1;           ///< The distance from the centre to either end.
  bool is_one_sided = false;  ///< No value lies below the centre, so the bar begins there.

  /// Returns a scale that only a few values exceed, so that an outlier does not wash the picture out. Its centre is
  /// zero, unless the values lie far from zero, as a pressure may.
  static ColourScale for_values(std::string label, std::vector<double> values);
  static ColourScale about_zero(std::string label, std::vector<double> values);

  /// Returns an SVG element with the scale's bar.
  std::string bar() const;
};

class Plane {
 public:
  /// The fields need two space axes. For a volume, this is a middle plane that crosses any wall.
  explicit Plane(const Reconstructions& comparison);

  /// Returns words such as " at z = 3", or "" if the fields are planes.
  const std::string& place() const { return place_; }
  Index pixels() const { return std::ssize(cells_); }

  /// Returns the plane's values in the first of some fields, plus an offset.
  std::vector<double> of(const physics::Fields& fields, Index channel, double offset = 0) const;

  /// These return SVG elements. An animation shows its frames in turn, each with its caption.
  std::string picture(const std::string& title, const std::vector<double>& values, const ColourScale& scale) const;
  std::string animation(const std::string& title, const std::vector<std::vector<double>>& frames, const Words& captions,
                        const ColourScale& scale) const;

 private:
  /// The horizontal or the vertical axis of a picture.
  struct Side {
    Side() = default;
    Side(const Reconstructions& comparison, int axis, Index pixels);

    std::string label;
    double low = 0;
    double high = 0;
    std::vector<Index> cells;       ///< The cell that each pixel shows, so that a stretched grid is drawn to scale.
    std::vector<double> positions;  ///< Of those cells.
  };

  std::string image(const std::vector<double>& values, const ColourScale& scale) const;
  /// Adds the axes, and saves the figure if figures are being collected. `rows` returns its numbers.
  std::string framed(const std::string& title, const std::string& images, const ColourScale& scale,
                     const std::function<std::string()>& rows) const;
  std::string csv_rows(const std::vector<double>& values, const std::string& prefix = "") const;

  Index height_ = 0;
  Side up_;
  Side across_;
  std::string place_;
  std::vector<Index> cells_;
};

}  // namespace whorl::workflows
