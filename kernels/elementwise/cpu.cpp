// A register is a block of values that stays in the L1 cache, so decoding an instruction costs next to nothing.
#include <whorl/kernels/elementwise/functions.h>

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/elementwise/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/activation/functions-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

using elementwise::Op;

constexpr Index register_length = 512;

HWY_INLINE auto is_between(Vector x, float lowest, float highest) {
  return hn::And(x > splat(lowest), x < splat(highest));
}

/// Abramowitz and Stegun's formula 7.1.26, within 2e-7.
HWY_INLINE Vector error_function(Vector x) {
  const Vector t = splat(1) / hn::MulAdd(hn::Abs(x), splat(0.3275911F), splat(1));
  Vector sum = splat(1.061405429F);
  for (const float factor : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F})
    sum = hn::MulAdd(sum, t, splat(factor));
  return hn::CopySign(hn::NegMulAdd(sum * t, exp_of_negative(hn::Neg(x * x)), splat(1)), x);
}

/// One instruction's registers.
struct Registers {
  const float* a;
  const float* b;
  const float* c;
  float* to;
  Index count;  ///< A multiple of the lanes.

  template <class Function>
  HWY_INLINE void map(const Function& function) const {
    for (Index i = 0; i < count; i += lanes)
      hn::StoreU(function(hn::LoadU(floats, a + i), hn::LoadU(floats, b + i)), floats, to + i);
  }

  void map_singly(Op op, Range range) const {
    elementwise::with_primitive<float>(op, [&](const auto& function) {
      for (Index i = range.first; i < range.end(); ++i) to[i] = function(a[i], b[i], c[i]);
    });
  }

  /// Highway's functions hold only within a range, and lose NaN. Vectors with other values go to the C library.
  template <class Function>
  HWY_INLINE void map_between(Op op, float lowest, float highest, const Function& function) const {
    for (Index i = 0; i < count; i += lanes) {
      const Vector x = hn::LoadU(floats, a + i);
      if (hn::AllTrue(floats, is_between(x, lowest, highest))) {
        hn::StoreU(function(x), floats, to + i);
      } else {
        map_singly(op, {.first = i, .count = lanes});
      }
    }
  }
};

// The registers are passed by value, so that no store can alias their addresses.
void compute_primitive(Op op, const Registers r) {
  using V = Vector;
  const auto truth = [](auto mask) HWY_ATTR { return hn::IfThenElseZero(mask, splat(1)); };
  switch (op) {
    case Op::add: r.map([](V a, V b) HWY_ATTR { return a + b; }); break;
    case Op::subtract: r.map([](V a, V b) HWY_ATTR { return a - b; }); break;
    case Op::multiply: r.map([](V a, V b) HWY_ATTR { return a * b; }); break;
    case Op::divide: r.map([](V a, V b) HWY_ATTR { return a / b; }); break;
    case Op::less: r.map([&](V a, V b) HWY_ATTR { return truth(a < b); }); break;
    case Op::less_equal: r.map([&](V a, V b) HWY_ATTR { return truth(a <= b); }); break;
    case Op::equal: r.map([&](V a, V b) HWY_ATTR { return truth(a == b); }); break;
    case Op::abs: r.map([](V a, V) HWY_ATTR { return hn::Abs(a); }); break;
    case Op::round: r.map([](V a, V) HWY_ATTR { return hn::Round(a); }); break;
    case Op::sqrt: r.map([](V a, V) HWY_ATTR { return hn::Sqrt(a); }); break;
    case Op::erf: r.map([](V a, V) HWY_ATTR { return error_function(a); }); break;
    case Op::tanh: r.map([](V a, V) HWY_ATTR { return keep_nan(a, hn::Tanh(floats, a)); }); break;
    case Op::sigmoid: r.map([](V a, V) HWY_ATTR { return keep_nan(a, logistic(a)); }); break;
    case Op::exp: r.map_between(op, -1e30F, 88, [](V a) HWY_ATTR { return hn::Exp(floats, a); }); break;
    case Op::log: r.map_between(op, 0, 1e38F, [](V a) HWY_ATTR { return hn::Log(floats, a); }); break;
    case Op::log1p: r.map_between(op, -0.5F, 1e38F, [](V a) HWY_ATTR { return hn::Log1p(floats, a); }); break;
    case Op::sin: r.map_between(op, -3e4F, 3e4F, [](V a) HWY_ATTR { return hn::Sin(floats, a); }); break;
    case Op::cos: r.map_between(op, -3e4F, 3e4F, [](V a) HWY_ATTR { return hn::Cos(floats, a); }); break;
    case Op::where:
      for (Index i = 0; i < r.count; i += lanes) {
        const auto is_false = hn::LoadU(floats, r.a + i) == splat(0);
        hn::StoreU(hn::IfThenElse(is_false, hn::LoadU(floats, r.c + i), hn::LoadU(floats, r.b + i)), floats, r.to + i);
      }
      break;
    default: r.map_singly(op, {.count = r.count});
  }
}

/// Copies the values that an input has at a range of the outputs' indices, run by run along the fastest axis.
void gather_broadcast(const elementwise::Broadcast& broadcast, int input, const float* from, Range range, float* to) {
  const std::array<Index, 5>& strides = broadcast.strides[input];
  std::array<Index, 5> at{};
  for (Index axis = 0, rest = range.first; axis < broadcast.axes; rest /= broadcast.sizes[axis++]) {
    at[axis] = rest % broadcast.sizes[axis];
    from += at[axis] * strides[axis];
  }
  for (Index left = range.count;;) {
    const Index run = std::min(left, broadcast.sizes[0] - at[0]);
    // The register has room for the last vector's excess.
    for (Index i = 0; i < run && strides[0] == 0; i += lanes) hn::StoreU(splat(*from), floats, to + i);
    if (strides[0] == 1) std::copy_n(from, run, to);
    to += run;
    left -= run;
    if (left == 0) return;
    from -= std::exchange(at[0], 0) * strides[0];
    int axis = 1;
    for (; at[axis] + 1 == broadcast.sizes[axis]; ++axis) from -= std::exchange(at[axis], 0) * strides[axis];
    ++at[axis];
    from += strides[axis];
  }
}

void evaluate_block(const elementwise::Evaluate& args, const elementwise::Broadcast& broadcast, Range range) {
  constexpr int registers = elementwise::Program::max_registers;
  alignas(64) std::array<std::array<float, register_length + 16>, registers> memory;
  std::array<const float*, registers> values{};  // a whole input is read in place
  const Index padded = round_up(range.count, lanes);
  for (const auto& [op, to, a, b, c, number] : std::span(args.program.code).first(args.program.length)) {
    if (op == Op::store) {
      for_chunks({.count = range.count}, [from = values[a], output = args.outputs[to].as() + range.first,
                                          adds = args.outputs[to].accumulate](Chunk chunk)
                                             HWY_ATTR { chunk.store(chunk.load(from), output, adds); });
      continue;
    }
    float* const result = memory[to].data();
    if (op == Op::load && args.inputs[a].size() == args.subject().size() && padded == range.count) {
      values[to] = args.inputs[a].as() + range.first;
      continue;
    }
    if (op == Op::load) {
      gather_broadcast(broadcast, a, args.inputs[a].as(), range, result);
      std::fill(result + range.count, result + padded, 1.F);
    } else if (op == Op::constant) {
      for (Index i = 0; i < padded; i += lanes) hn::Store(splat(number), floats, result + i);
    } else {
      compute_primitive(op, {.a = values[a], .b = values[b], .c = values[c], .to = result, .count = padded});
    }
    values[to] = result;
  }
}

void evaluate_program(const elementwise::Evaluate& args) {
  const elementwise::Broadcast broadcast(args);
  const Index count = args.subject().size();
  const Index cost = register_length * divide_up(args.program.length, 4);
  cpu::parallel_ranges(divide_up(count, register_length), cost, [&](Range blocks, int /*worker*/) HWY_ATTR {
    for (Index first = blocks.first * register_length; first < blocks.end() * register_length; first += register_length)
      evaluate_block(args, broadcast, {.first = first, .count = std::min(register_length, count - first)});
  });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(elementwise::Evaluate, evaluate_program);

}  // namespace
}  // namespace whorl::kernels
#endif
