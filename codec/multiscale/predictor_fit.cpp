#include <whorl/codec/grid/rows.h>
#include <whorl/codec/multiscale/predictor_fit.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace whorl::codec {
namespace {

/// The weighted sums of products of some cells' references and, last of all, their targets.
struct NormalEquations {
  Index size = 0;
  std::vector<double> sums;
  double cells = 0;        ///< How many of the cells that were read are large enough to cost bits.
  double cells_share = 1;  ///< The share of the band that was read.

  double at(Index i, Index j) const { return sums[std::max(i, j) * size + std::min(i, j)]; }
};

NormalEquations sum_products(const Grid& target, std::span<const float* const> references, Index own,
                             const Grid& holes) {
  constexpr Index batch = 64;
  const Index count = std::ssize(references);
  const Index columns = round_up(count + 1, widest_vector);
  const GridIndex& size = target.size();
  const Index cells = cells_of(size);
  const Index wanted = std::min(cells, 750 + cells / 16);
  NormalEquations equations{.size = columns, .cells_share = static_cast<double>(wanted) / static_cast<double>(cells)};
  std::vector<float> rows(batch * columns);
  std::vector<float> gram(columns * columns);
  Index filled = 0;
  Index row = 0;
  GridIndex cell{};
  for (Index i = 0; i < wanted; ++i) {
    // The jitter keeps the cells from lying in a few columns.
    const Index place = i * cells / wanted + (i * 40503 >> 4) % (cells / wanted);
    for (; (row + 1) * size[3] <= place; ++row) {
      for (int axis = 2; axis >= 0 && ++cell[axis] == size[axis]; --axis) cell[axis] = 0;
    }
    const Index offset = target.layout().distance(cell) + place - row * size[3];
    if (!holes.empty() && holes.at({})[offset] != 0) continue;
    float* const values = &rows[filled * columns];
    values[count] = target.at({})[offset];
    // A cell counts in inverse proportion to its size, since the bits that it takes grow only with the logarithm.
    constexpr float target_share = 8;
    float energy = target_share * values[count] * values[count];
    for (Index k = 0; k < own; ++k) {
      values[k] = references[k][offset];
      energy += values[k] * values[k];
    }
    energy /= static_cast<float>(own) + target_share;
    if (energy < 0.003F) continue;
    for (Index k = 0; k < own; ++k) values[k] = nearest_whole(values[k]);
    for (Index k = own; k < count; ++k) values[k] = references[k][offset];
    constexpr float floor = 0.2F;
    const float weight = 1 / std::sqrt(energy + floor);
    for (Index k = 0; k <= count; ++k) values[k] *= weight;
    equations.cells += energy / (energy + floor);
    if (++filled == batch) add_gram(rows.data(), std::exchange(filled, 0), columns, gram.data());
  }
  add_gram(rows.data(), filled, columns, gram.data());
  equations.sums.assign(gram.begin(), gram.end());
  return equations;
}

/// A Cholesky factorisation that takes the references in the order of their use.
struct Selection {
  std::vector<Index> chosen;
  std::vector<std::vector<double>> columns;  ///< Of the factor. Each has an entry for every reference and the target.
  double error;                              ///< The sum of the squared residuals.
};

Selection select_references(const NormalEquations& equations, Index count) {
  std::vector<double> norms(count);
  std::vector<double> products(count);
  for (Index k = 0; k < count; ++k) {
    norms[k] = equations.at(k, k) * (1 + 1e-6) + 1e-6;
    products[k] = equations.at(k, count);
  }
  // The floor stands for the rounding errors of the sums, so that a perfect fit leaves a positive error.
  const double least_error = 1e-6 * equations.at(count, count) + 1e-6;
  Selection selection{.error = equations.at(count, count)};
  // A reference must pay for its weight, and do more than fit the noise of the cells that were read.
  const double least_gain = (5 * equations.cells_share + 1) * 2 * std::numbers::ln2 / equations.cells;
  while (true) {
    Index best = 0;
    double gain = 0;
    for (Index k = 0; k < count; ++k) {
      if (norms[k] > 1e-5 * equations.at(k, k) + 1e-5 && products[k] * products[k] > gain * norms[k]) {
        gain = products[k] * products[k] / norms[k];
        best = k;
      }
    }
    gain = std::min(gain, selection.error - least_error);
    if (gain <= least_gain * selection.error) return selection;
    std::vector<double> column(count + 1);
    for (Index k = 0; k <= count; ++k) column[k] = equations.at(k, best);
    for (const std::vector<double>& earlier : selection.columns) {
      const double factor = earlier[best];
      for (Index k = 0; k <= count; ++k) column[k] -= factor * earlier[k];
    }
    const double pivot = std::sqrt(norms[best]);
    for (double& entry : column) entry /= pivot;
    column[best] = pivot;
    for (Index k = 0; k < count; ++k) {
      norms[k] -= column[k] * column[k];
      products[k] -= column[k] * column[count];
    }
    norms[best] = 0;
    selection.error -= gain;
    selection.chosen.push_back(best);
    selection.columns.push_back(std::move(column));
  }
}

/// Solves for the weights from the last to the first, so that each makes up for the rounding of those after it.
/// Returns what the rounding adds to the error.
double round_weights(const Selection& selection, Predictor& predictor) {
  const double unit = std::ldexp(1, -predictor.fraction_bits);
  double added = 0;
  for (Index i = std::ssize(selection.chosen); i-- > 0;) {
    const std::vector<double>& column = selection.columns[i];
    double rest = column.back();
    for (Index j = i + 1; j < std::ssize(selection.chosen); ++j)
      rest -= column[selection.chosen[j]] * unit * static_cast<double>(predictor.weights[selection.chosen[j]]);
    const double scale = column[selection.chosen[i]] * unit;
    const double weight = std::round(std::clamp(rest / scale, -1e6, 1e6));
    predictor.weights[selection.chosen[i]] = static_cast<Index>(weight);
    added += (rest - weight * scale) * (rest - weight * scale);
  }
  return added;
}

}  // namespace

Predictor fit_predictor(const Grid& target, std::span<const float* const> references, Index own, const Grid& holes) {
  const Index count = std::ssize(references);
  const NormalEquations equations = sum_products(target, references, own, holes);
  if (equations.cells < 8) return {};
  const Selection selection = select_references(equations, count);
  const auto bits_of_error = [&](double error) {
    return equations.cells / equations.cells_share / 2 * std::log2(error);
  };
  Predictor best;
  double least = bits_of_error(equations.at(count, count));
  for (int fraction_bits = 2; fraction_bits < 14 && !selection.chosen.empty(); ++fraction_bits) {
    Predictor predictor{.fraction_bits = fraction_bits, .weights = std::vector<Index>(count)};
    double bits =
        bits_of_error(selection.error + round_weights(selection, predictor)) + 8 + 0.3 * static_cast<double>(count);
    for (const Index weight : predictor.weights)
      bits += weight == 0 ? 0 : 4 + static_cast<double>(std::bit_width(static_cast<std::uint64_t>(std::abs(weight))));
    if (bits >= least) continue;
    least = bits;
    best = std::move(predictor);
  }
  return best;
}

}  // namespace whorl::codec
