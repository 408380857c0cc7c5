// A task is one head of one sample. It takes a few dozen queries at a time, whose scores stay in the cache.
#include <whorl/kernels/attention/op.h>
#include <whorl/kernels/cpu/gemm.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/attention/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/rows/functions-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

constexpr Index queries_at_once = 48;

class AttentionHead {
 public:
  AttentionHead(const attention::Problem& problem, Index task)
      : problem_(problem), sample_(task / problem.heads), head_(task % problem.heads) {}

  /// Returns the length of a row of scores. It has whole panels for the GEMM, and is no multiple of a page.
  Index row_length() const { return round_up(problem_.keys(), 32) + 16; }

  float* start_in(const View& view) const {
    return view.as() + view.shape.offset(sample_, 0, 0, 0) + head_ * (view.shape.c / problem_.heads);
  }
  cpu::Matrix matrix_in(const View& view) const { return {.values = start_in(view), .row_step = view.shape.c}; }
  cpu::GemmResult result_in(const View& view, Range rows, bool accumulate = false) const {
    return {.values = start_in(view) + rows.first * view.shape.c,
            .rows = rows.count,
            .columns = problem_.width(),
            .row_step = view.shape.c,
            .accumulate = accumulate};
  }

  /// Copies k or v, times a factor, with a row for each channel.
  cpu::Matrix transposed(const View& view, float factor, std::vector<float>& memory) const {
    memory.resize(problem_.width() * row_length());
    const float* from = start_in(view);
    for (Index key = 0; key < problem_.keys(); ++key, from += view.shape.c) {
      for (Index c = 0; c < problem_.width(); ++c) memory[c * row_length() + key] = factor * from[c];
    }
    return {.values = memory.data(), .row_step = row_length()};
  }

  /// Multiplies some rows of q or dy by the result of `transposed`.
  cpu::Matrix scores(const View& view, Range rows, const cpu::Matrix& of_keys, std::vector<float>& memory) const {
    memory.resize(queries_at_once * row_length());
    cpu::gemm(matrix_in(view).from_row(rows.first), of_keys, problem_.width(),
              {.values = memory.data(), .rows = rows.count, .columns = row_length() - 16, .row_step = row_length()});
    return {.values = memory.data(), .row_step = row_length()};
  }

 private:
  const attention::Problem& problem_;
  Index sample_;
  Index head_;
};

struct AttentionMemory {
  std::vector<float> keys;
  std::vector<float> values;
  std::vector<float> weights;
  std::vector<float> slopes;
};

template <class Body>
void for_each_head(const attention::Problem& problem, const Body& body) {
  cpu::parallel_ranges(problem.q.shape.n * problem.heads, problem.queries() * problem.keys(),
                       [&](Range tasks, int /*worker*/) HWY_ATTR {
                         AttentionMemory memory;
                         for (Index task = tasks.first; task < tasks.end(); ++task)
                           body(AttentionHead(problem, task), memory);
                       });
}

void attention_forward(const attention::Forward& args) {
  const attention::Problem& problem = args.problem;
  for_each_head(problem, [&](const AttentionHead& head, AttentionMemory& memory) HWY_ATTR {
    const cpu::Matrix keys = head.transposed(problem.k, static_cast<float>(problem.scale()), memory.keys);
    for (Index first = 0; first < problem.queries(); first += queries_at_once) {
      const Range rows{.first = first, .count = std::min(queries_at_once, problem.queries() - first)};
      const cpu::Matrix weights = head.scores(problem.q, rows, keys, memory.weights);
      for (Index row = 0; row < rows.count; ++row) {
        float* const scores = &memory.weights[row * head.row_length()];
        head.start_in(problem.log_sums)[(first + row) * problem.heads] = softmax_of_row(scores, problem.keys(), scores);
      }
      cpu::gemm(weights, head.matrix_in(problem.v), problem.keys(), head.result_in(args.y, rows));
    }
  });
}

void attention_backward(const attention::Backward& args) {
  const attention::Problem& problem = args.problem;
  const auto scale = static_cast<float>(problem.scale());
  const Range all_keys{.count = problem.keys()};
  for_each_head(problem, [&](const AttentionHead& head, AttentionMemory& memory) HWY_ATTR {
    const cpu::Matrix keys = head.transposed(problem.k, scale, memory.keys);
    const cpu::Matrix values = head.transposed(problem.v, scale, memory.values);
    for (Index first = 0; first < problem.queries(); first += queries_at_once) {
      const Range rows{.first = first, .count = std::min(queries_at_once, problem.queries() - first)};
      const cpu::Matrix weights = head.scores(problem.q, rows, keys, memory.weights);
      const cpu::Matrix slopes = head.scores(args.dy, rows, values, memory.slopes);
      for (Index row = 0; row < rows.count; ++row) {
        const Vector log_sum = splat(head.start_in(problem.log_sums)[(first + row) * problem.heads]);
        const Vector dot = splat(scale * head.start_in(args.dots)[(first + row) * problem.heads]);
        float* const own_weights = &memory.weights[row * head.row_length()];
        float* const own_slopes = &memory.slopes[row * head.row_length()];
        for_chunks({.count = round_up(problem.keys(), lanes)}, [&](Chunk chunk) HWY_ATTR {
          const Vector weight = exp_of_negative(chunk.load(own_weights) - log_sum);
          chunk.store(weight, own_weights);
          chunk.store(weight * (chunk.load(own_slopes) - dot), own_slopes);
        });
      }
      cpu::gemm(slopes, head.matrix_in(problem.k), problem.keys(), head.result_in(args.dq, rows));
      cpu::gemm(slopes.transposed(), head.matrix_in(problem.q).from_row(first), rows.count,
                head.result_in(args.dk, all_keys, first > 0));
      cpu::gemm(weights.transposed(), head.matrix_in(args.dy).from_row(first), rows.count,
                head.result_in(args.dv, all_keys, first > 0));
    }
  });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(attention::Forward, attention_forward);
WHORL_REGISTER_SIMD(attention::Backward, attention_backward);

}  // namespace
}  // namespace whorl::kernels
#endif
