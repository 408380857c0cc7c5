#include <whorl/kernels/attention/op.h>
#include <whorl/kernels/reference.h>

namespace whorl::kernels::attention {
namespace {

/// One query of one head, with one key. `query` and `key` are the indices of their first channels.
struct Pair {
  Index row;  ///< The index in `log_sums`.
  Index query;
  Index key;
};

void for_each_pair(const Problem& problem, const std::function<void(const Pair&)>& visit) {
  for (Index row = 0; row < problem.log_sums.size(); ++row) {
    const Index sample = row / problem.heads / problem.queries();
    for (Index key = sample * problem.keys(); key < (sample + 1) * problem.keys(); ++key)
      visit({.row = row,
             .query = row * problem.width(),
             .key = (key * problem.heads + row % problem.heads) * problem.width()});
  }
}

double dot(const Problem& problem, const View& at_query, const View& at_key, const Pair& pair) {
  double sum = 0;
  for (Index c = 0; c < problem.width(); ++c) sum += values(at_query)[pair.query + c] * values(at_key)[pair.key + c];
  return sum;
}

double score_of(const Problem& problem, const Pair& pair) {
  return problem.scale() * dot(problem, problem.q, problem.k, pair);
}

double weight_of(const Problem& problem, const Pair& pair) {
  return std::exp(score_of(problem, pair) - values(problem.log_sums)[pair.row]);
}

void forward(const Forward& args, const Context& /*context*/) {
  const Problem& problem = args.problem;
  std::ranges::fill(values(problem.log_sums), -HUGE_VAL);
  for_each_pair(problem, [&](const Pair& pair) {
    double& log_sum = values(problem.log_sums)[pair.row];
    const double score = score_of(problem, pair);
    log_sum = std::max(log_sum, score) + std::log1p(std::exp(-std::abs(log_sum - score)));
  });
  const auto y = start_sum({args.y});
  for_each_pair(problem, [&](const Pair& pair) {
    const double weight = weight_of(problem, pair);
    for (Index c = 0; c < problem.width(); ++c) y[pair.query + c] += weight * values(problem.v)[pair.key + c];
  });
}

void backward(const Backward& args, const Context& /*context*/) {
  const Problem& problem = args.problem;
  const auto dq = start_sum({args.dq});
  const auto dk = start_sum({args.dk});
  const auto dv = start_sum({args.dv});
  for_each_pair(problem, [&](const Pair& pair) {
    const double weight = weight_of(problem, pair);
    const double dscore =
        problem.scale() * weight * (dot(problem, args.dy, problem.v, pair) - values(args.dots)[pair.row]);
    for (Index c = 0; c < problem.width(); ++c) {
      dq[pair.query + c] += dscore * values(problem.k)[pair.key + c];
      dk[pair.key + c] += dscore * values(problem.q)[pair.query + c];
      dv[pair.key + c] += weight * values(args.dy)[pair.query + c];
    }
  });
}

const Register forward_row(reference(forward));
const Register backward_row(reference(backward));

}  // namespace
}  // namespace whorl::kernels::attention
