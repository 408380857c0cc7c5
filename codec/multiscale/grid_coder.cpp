#include <whorl/codec/multiscale/grid_coder.h>

#include <numeric>
#include <utility>

namespace whorl::codec {

GridCoder::GridCoder(const GridIndex& size, const Layout& layout, const GridAxes& related, std::span<const Hint> hints,
                     const Grid& holes, MagnitudeModel& model, GridTables& tables)
    : magnitudes_(size, layout), holes_(holes), model_(model), tables_(tables), sums_(size[row_axis] + widest_vector) {
  const auto add = [&](const Hint& hint) {
    float& weight = model.weights.at(hint.slot);
    if (weight == 0) weight = hint.weight;
    terms_.push_back({hint.values, weight});
    slots_.push_back(hint.slot);
  };
  // The grid's own hints are the two cells before along each axis, and the diagonal neighbours.
  const float near = 0.35F / static_cast<float>(std::max<Index>(std::ranges::count(related, true), 1));
  int slot = MagnitudeModel::outer_hints;
  const auto add_own = [&](const GridIndex& step, bool exists, float weight) {
    if (exists) add({slot, magnitudes_.at(step), weight});
    ++slot;
  };
  for (int axis = grid_axes; axis-- > 0;) {
    const GridIndex before = with_entry({}, axis, -1);
    add_own(before, related[axis] || axis == row_axis, near);
    add_own(with_entry({}, axis, -2), related[axis] || axis == row_axis, near / 3);
    for (int faster = axis + 1; faster < grid_axes; ++faster) {
      for (const Index side : {-1, 1})
        add_own(with_entry(before, faster, side), related[axis] && related[faster], near / 4);
    }
  }
  for (const Hint& hint : hints) add(hint);
  observed_.resize(terms_.size() + 1);
  predicted_.resize(terms_.size() + 1);
}

const float* GridCoder::start_row(const GridIndex& row) {
  offset_ = magnitudes_.layout().distance(row);
  std::ranges::fill(sums_, model_.constant);
  add_terms(std::span(terms_).subspan(2), offset_, sums_.data(), magnitudes_.width());
  return sums_.data();
}

template <class Coder>
void GridCoder::code_row(Coder& coder, float* integers) {
  // A run of cells that is likely to be all zeros says so with one symbol.
  constexpr Index run = 32;
  const Index width = magnitudes_.width();
  for (Index first = 0; first < width; first += run) {
    const Index end = std::min(first + run, width);
    float total = (magnitudes_.at({}) + offset_)[first - 1];
    for (Index x = first; x < end; x += 4) total += sums_[x];
    if (total < 0.02F) {
      const int octave = std::clamp((std::bit_cast<std::int32_t>(total) >> 23) - 127 + 12, 0, 7);
      const bool has_any = Coder::is_encoder && std::any_of(integers + first, integers + end, std::identity());
      if (coder.code(has_any ? 1 : 0, tables_.zero_runs[octave]) == 0) {
        std::fill(integers + first, integers + end, 0);
        continue;
      }
    }
    code_cells(coder, integers, first, end);
  }
  ++rows_;
  // After the first cells, a few rows are enough to learn from.
  if (rows_ * width < 1024 || rows_ % 7 == 0) observe_row();
}

template <class Coder>
void GridCoder::code_cells(Coder& coder, float* integers, Index first, Index end) {
  float* const magnitudes = magnitudes_.at({}) + offset_;
  const float* const holes = holes_.empty() ? nullptr : holes_.at({}) + offset_;
  const float last_weight = terms_[0].weight;
  const float second_weight = terms_[1].weight;
  float last = magnitudes[first - 1];
  float second = magnitudes[first - 2];
  for (Index x = first; x < end; ++x) {
    const float expected = sums_[x] + second_weight * second + last_weight * last;
    second = last;
    if (holes != nullptr && holes[x] != 0) {
      integers[x] = 0;
      last = 0.75F * std::min(expected, 0x1p24F);
    } else {
      const auto [integer, size] =
          tables_.integers.code_with_size(coder, Coder::is_encoder ? static_cast<Index>(integers[x]) : 0, expected);
      integers[x] = static_cast<float>(integer);
      last = static_cast<float>(size);
    }
    magnitudes[x] = last;
  }
}

// The sums are those of expectation maximisation, for a geometric distribution whose mean is the weighted sum.
void GridCoder::observe_row() {
  const float* const magnitudes = magnitudes_.at({}) + offset_;
  const Index width = magnitudes_.width();
  std::vector<float> factors(2 * round_up(width, 8));
  float* const for_observed = factors.data();
  float* const for_predicted = for_observed + factors.size() / 2;
  float observed = 0;
  float predicted = 0;
  for (Index x = 0; x < width; ++x) {
    const float mean = sums_[x] + terms_[1].weight * magnitudes[x - 2] + terms_[0].weight * magnitudes[x - 1];
    for_predicted[x] = holes_.empty() || holes_.at({})[offset_ + x] == 0 ? 1 / (1 + mean) : 0;
    for_observed[x] = std::min(magnitudes[x], 8 * (1 + mean)) / mean * for_predicted[x];
    observed += for_observed[x];
    predicted += for_predicted[x];
    evidence_ += mean * for_predicted[x] + 0.02F;
  }
  observed_.back() += observed;
  predicted_.back() += predicted;
  for (std::size_t k = 0; k < terms_.size(); ++k) {
    observed_[k] += dot(terms_[k].values + offset_, for_observed, round_up(width, 8));
    predicted_[k] += dot(terms_[k].values + offset_, for_predicted, round_up(width, 8));
  }
  if (evidence_ >= 8 + 0.05F * earlier_evidence_) update_weights();
}

void GridCoder::update_weights() {
  earlier_evidence_ += std::exchange(evidence_, 0);
  const auto update = [&](float& weight, std::size_t k, float least) {
    constexpr float damping = 2;
    const float ratio = (weight * observed_[k] + damping) / (weight * predicted_[k] + damping);
    weight = std::max(weight * std::clamp(ratio, 0.5F, 2.0F), least);
    observed_[k] = predicted_[k] = 0;
  };
  for (std::size_t k = 0; k < terms_.size(); ++k) {
    update(terms_[k].weight, k, 0.003F);
    model_.weights[slots_[k]] = terms_[k].weight;
  }
  update(model_.constant, terms_.size(), 0.0005F);
}

template void GridCoder::code_row(RangeEncoder&, float*);
template void GridCoder::code_row(RangeDecoder&, float*);

}  // namespace whorl::codec
