// Each channel of a sample is copied to flat, zero-padded planes on one grid: one plane for y, and for x one for each
// phase of the stride. A tap is then a fixed shift between two planes, so every inner loop is long and contiguous
// however few channels there are.
#include <whorl/emulator/convolution.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

namespace whorl::emulator {
namespace {

using Size = std::int64_t;
using Triple = std::array<Size, 3>;
using Lanes [[gnu::vector_size(16)]] = float;

constexpr Size lanes = 4;
constexpr Size strip = 2 * lanes;  ///< The cells that are computed together.
constexpr Size group = 4;          ///< The channels that are computed together.

Size round_up(Size count, Size multiple) { return (count + multiple - 1) / multiple * multiple; }
Size flatten(const Triple& at, const Triple& size) { return (at[0] * size[1] + at[1]) * size[2] + at[2]; }
Triple space_of(const Operand& operand) { return {operand.size[2], operand.size[3], operand.size[4]}; }

Lanes load(const float* values) {
  Lanes loaded;
  std::memcpy(&loaded, values, sizeof loaded);
  return loaded;
}

template <class Visit>
void for_each_cell(const Triple& size, const Visit& visit) {
  for (Size z = 0; z < size[0]; ++z) {
    for (Size y = 0; y < size[1]; ++y) {
      for (Size x = 0; x < size[2]; ++x) visit(Triple{z, y, x});
    }
  }
}

float& element(const Operand& operand, Size sample, Size channel, const Triple& at) {
  const auto& stride = operand.stride;
  return operand
      .data[sample * stride[0] + channel * stride[1] + at[0] * stride[2] + at[1] * stride[3] + at[2] * stride[4]];
}

/// A shifted plane, and its weight in each of a group of sums.
struct Term {
  const float* source;
  std::array<float, group> weights;
};

/// Writes `length` cells of the weighted sums to a group of planes that lie `pitch` apart.
void combine(std::span<const Term> terms, Size length, float* planes, Size pitch) {
  constexpr std::size_t block = 64;  // terms that are summed apart, which keeps rounding errors small
  for (Size cell = 0; cell < length; cell += strip) {
    Lanes totals[group][2] = {};
    for (std::size_t first = 0; first < terms.size(); first += block) {
      Lanes sums[group][2] = {};
      for (const Term& term : terms.subspan(first, std::min(block, terms.size() - first))) {
        const Lanes low = load(term.source + cell);
        const Lanes high = load(term.source + cell + lanes);
        for (Size member = 0; member < group; ++member) {
          sums[member][0] += term.weights[member] * low;
          sums[member][1] += term.weights[member] * high;
        }
      }
      for (Size member = 0; member < group; ++member) {
        totals[member][0] += sums[member][0];
        totals[member][1] += sums[member][1];
      }
    }
    for (Size member = 0; member < group; ++member) {
      std::memcpy(planes + member * pitch + cell, totals[member], sizeof totals[member]);
    }
  }
}

/// Adds the dot products of `source` with a group of planes that lie `pitch` apart.
void correlate(const float* source, Size length, const float* planes, Size pitch, double* totals) {
  Lanes sums[group][2] = {};
  for (Size cell = 0; cell < length; cell += strip) {
    const Lanes low = load(source + cell);
    const Lanes high = load(source + cell + lanes);
    for (Size member = 0; member < group; ++member) {
      sums[member][0] += load(planes + member * pitch + cell) * low;
      sums[member][1] += load(planes + member * pitch + cell + lanes) * high;
    }
  }
  for (Size member = 0; member < group; ++member) {
    const Lanes sum = sums[member][0] + sums[member][1];
    totals[member] += (sum[0] + sum[1]) + (sum[2] + sum[3]);
  }
}

class Planes {
 public:
  explicit Planes(const Convolution& problem)
      : problem_(problem), channels_(problem.x.size[1]), filters_(problem.y.size[1]) {
    for (int axis = 0; axis < 3; ++axis) {
      const Size run_until = (space_of(problem.w)[axis] - 1) * problem.dilation[axis];
      grid_[axis] = space_of(problem.y)[axis] + run_until / problem.stride[axis];
      phases_ *= problem.stride[axis];
    }
    for_each_cell(space_of(problem.w), [&](const Triple& tap) {
      const auto& dilation = problem.dilation;
      taps_.push_back({tap, place({tap[0] * dilation[0], tap[1] * dilation[1], tap[2] * dilation[2]})});
    });
    const Size margin = taps_.back().place.cell;
    x_length_ = round_up(grid_[0] * grid_[1] * grid_[2], strip);
    y_length_ = round_up(grid_[0] * grid_[1] * grid_[2] - margin, strip);
    pitch_ = x_length_ + strip;
    x_.resize(round_up(channels_, group) * phases_ * pitch_);
    y_.resize((1 + round_up(filters_, group)) * pitch_);  // the gradient for x looks back before the first plane
  }

  void forward() {
    for (Size sample = 0; sample < problem_.x.size[0]; ++sample) {
      read_x(sample);
      for (Size filter = 0; filter < filters_; filter += group) {
        std::vector<Term> terms;
        for (Size channel = 0; channel < channels_; ++channel) {
          for (const Tap& tap : taps_) {
            terms.push_back({x_at(channel, tap.place), weights(filter, channel, tap, /*across_filters=*/true)});
          }
        }
        combine(terms, y_length_, y_plane(filter), pitch_);
      }
      for_each_y(sample, [&](float& value, const float* copy) { store(value, *copy); });
    }
  }

  void backward_data() {
    for (Size sample = 0; sample < problem_.x.size[0]; ++sample) {
      read_y(sample);
      for (Size channel = 0; channel < channels_; channel += group) {
        std::vector<std::vector<Term>> terms(phases_);
        for (Size filter = 0; filter < filters_; ++filter) {
          for (const Tap& tap : taps_) {
            terms[tap.place.phase].push_back(
                {y_plane(filter) - tap.place.cell, weights(filter, channel, tap, /*across_filters=*/false)});
          }
        }
        for (Size phase = 0; phase < phases_; ++phase) {
          combine(terms[phase], x_length_, x_at(channel, {.phase = phase}), phases_ * pitch_);
        }
      }
      for_each_x(sample, [&](float& value, const float* copy) { store(value, copy != nullptr ? *copy : 0); });
    }
  }

  void backward_weights() {
    constexpr Size block = 512;  // cells that are summed in float, and stay in the cache
    const Size padded_filters = round_up(filters_, group);
    std::vector<double> totals(channels_ * taps_.size() * padded_filters);
    const auto for_each_weight = [&](Size filter, const auto& visit) {
      Size weight = 0;
      for (Size channel = 0; channel < channels_; ++channel) {
        for (const Tap& tap : taps_) visit(channel, tap, &totals[weight++ * padded_filters + filter]);
      }
    };
    for (Size sample = 0; sample < problem_.x.size[0]; ++sample) {
      read_x(sample);
      read_y(sample);
      for (Size cell = 0; cell < y_length_; cell += block) {
        const Size length = std::min(block, y_length_ - cell);
        for (Size filter = 0; filter < filters_; filter += group) {
          for_each_weight(filter, [&](Size channel, const Tap& tap, double* total) {
            correlate(x_at(channel, tap.place) + cell, length, y_plane(filter) + cell, pitch_, total);
          });
        }
      }
    }
    for (Size filter = 0; filter < filters_; ++filter) {
      for_each_weight(filter, [&](Size channel, const Tap& tap, const double* total) {
        store(element(problem_.w, filter, channel, tap.index), static_cast<float>(*total));
      });
    }
  }

 private:
  /// Returns the offset of a cell of the padded x within its channel's planes.
  struct Place {
    Size phase = 0;
    Size cell = 0;
    bool on_grid = true;
  };
  struct Tap {
    Triple index;
    Place place;
  };

  Place place(const Triple& padded) const {
    const Triple& stride = problem_.stride;
    const Triple cell{padded[0] / stride[0], padded[1] / stride[1], padded[2] / stride[2]};
    return {.phase = flatten({padded[0] % stride[0], padded[1] % stride[1], padded[2] % stride[2]}, stride),
            .cell = flatten(cell, grid_),
            .on_grid = cell[0] < grid_[0] && cell[1] < grid_[1] && cell[2] < grid_[2]};
  }

  float* x_at(Size channel, const Place& at) { return &x_[(channel * phases_ + at.phase) * pitch_ + at.cell]; }
  float* y_plane(Size filter) { return &y_[(1 + filter) * pitch_]; }

  /// The tap's weights for a group of filters or of channels, filled up with zeros.
  std::array<float, group> weights(Size filter, Size channel, const Tap& tap, bool across_filters) const {
    std::array<float, group> values{};
    for (Size member = 0; member < group && filter < filters_ && channel < channels_; ++member) {
      values[member] = element(problem_.w, filter, channel, tap.index);
      ++(across_filters ? filter : channel);
    }
    return values;
  }

  /// Pairs each value of a sample with its copy in the planes, which is null for one that no tap reaches.
  template <class Visit>
  void for_each_x(Size sample, const Visit& visit) {
    const Triple& padding = problem_.padding;
    for_each_cell(space_of(problem_.x), [&](const Triple& cell) {
      const Place at = place({cell[0] + padding[0], cell[1] + padding[1], cell[2] + padding[2]});
      for (Size channel = 0; channel < channels_; ++channel) {
        visit(element(problem_.x, sample, channel, cell), at.on_grid ? x_at(channel, at) : nullptr);
      }
    });
  }

  template <class Visit>
  void for_each_y(Size sample, const Visit& visit) {
    for_each_cell(space_of(problem_.y), [&](const Triple& cell) {
      for (Size filter = 0; filter < filters_; ++filter) {
        visit(element(problem_.y, sample, filter, cell), y_plane(filter) + flatten(cell, grid_));
      }
    });
  }

  static void read(float value, float* copy) {
    if (copy != nullptr) *copy = value;
  }
  void read_x(Size sample) { for_each_x(sample, read); }
  void read_y(Size sample) { for_each_y(sample, read); }

  /// With a beta of zero the old value is not read, so it may be NaN.
  void store(float& result, float sum) const {
    result = problem_.alpha * sum + (problem_.beta == 0 ? 0 : problem_.beta * result);
  }

  const Convolution& problem_;
  Size channels_;
  Size filters_;
  Triple grid_{};
  Size phases_ = 1;
  std::vector<Tap> taps_;
  Size x_length_ = 0;
  Size y_length_ = 0;
  Size pitch_ = 0;
  std::vector<float> x_;
  std::vector<float> y_;
};

}  // namespace

void compute(const Convolution& convolution) {
  Planes planes(convolution);
  switch (convolution.result) {
    case Convolution::Result::y: planes.forward(); break;
    case Convolution::Result::x: planes.backward_data(); break;
    case Convolution::Result::w: planes.backward_weights(); break;
  }
}

}  // namespace whorl::emulator
