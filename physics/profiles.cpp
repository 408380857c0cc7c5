#include <whorl/physics/profiles.h>

namespace whorl::physics {
namespace {

constexpr Index fewest_values_in_a_mean = 16;

struct Mean {
  double sum = 0;
  double count = 0;

  void add(double value) {
    if (std::isnan(value)) return;
    sum += value;
    count += 1;
  }
  double value() const { return sum / count; }
};

/// Averages `term`, which is called with the offset of each cell's first channel.
template <class Term>
Profile average(const Shape& shape, int axis, const Term& term) {
  const Lines lines(shape, axis, 0);
  std::vector<Mean> means(lines.length);
  for (const Index start : lines.starts) {
    for (Index i = 0; i < lines.length; ++i) means[i].add(term(start + i * lines.step));
  }
  Profile profile(lines.length);
  std::ranges::transform(means, profile.begin(), &Mean::value);
  return profile;
}

}  // namespace

io::AxisSet averaged_axes(const Shape& shape, const io::Geometry& geometry, int profile_axis) {
  const Index values =
      shape.n * volume(each_axis([&](int axis) { return geometry.periodic[axis] ? shape.space()[axis] : 1; }));
  return values >= fewest_values_in_a_mean ? geometry.periodic
                                           : each_axis([&](int axis) { return axis != profile_axis; });
}

Fields fluctuations(const Fields& fields, const io::AxisSet& averaged) {
  const Shape& shape = fields.shape;
  const Shape kept =
      Shape::of(1, each_axis([&](int axis) { return averaged[axis] ? 1 : shape.space()[axis]; }), shape.c);
  std::vector<Mean> means(kept.size());
  Fields result = fields;
  const auto for_each_value = [&](const auto& visit) {
    float* value = result.values.data();
    for (Index row = 0; row < shape.cells() / shape.w; ++row) {
      Mean* const first = &means[kept.offset(0, row / shape.h % kept.d, row % kept.h, 0)];
      for (Index x = 0; x < shape.w; ++x) {
        for (Index c = 0; c < shape.c; ++c) visit(*value++, first[(averaged[2] ? 0 : x) * shape.c + c]);
      }
    }
  };
  for_each_value([](float value, Mean& mean) { mean.add(value); });
  for_each_value([](float& value, const Mean& mean) { value = static_cast<float>(value - mean.value()); });
  return result;
}

Profile mean_profile(const Fields& fields, Index channel, int axis) {
  return average(fields.shape, axis, [&](Index cell) { return fields.values[cell + channel]; });
}

Profile product_profile(const Fields& fields, Index first, Index second, int axis) {
  return average(fields.shape, axis,
                 [&](Index cell) { return double{fields.values[cell + first]} * fields.values[cell + second]; });
}

Profile relative_error_profile(const Fields& truth, const Fields& other, Index channel, int axis) {
  Profile errors = average(truth.shape, axis, [&](Index cell) {
    const double error = double{other.values[cell + channel]} - truth.values[cell + channel];
    return error * error;
  });
  // At a wall nothing fluctuates, and the ratio has no meaning.
  const Profile variances = product_profile(truth, channel, channel, axis);
  double largest = 0;
  for (const double variance : variances) largest = std::max(largest, variance);
  std::ranges::transform(errors, variances, errors.begin(), [&](double error, double variance) {
    return variance > 1e-10 * largest ? std::sqrt(error / variance) : NAN;
  });
  return errors;
}

}  // namespace whorl::physics
