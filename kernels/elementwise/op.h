// Every elementwise function, and every fused chain of them, as a short program that one kernel interprets. Values pass
// between its instructions in registers, so a chain reads and writes memory once.
#pragma once

#include <whorl/kernels/table.h>

#include <array>

namespace whorl::kernels::elementwise {

/// The primitives, from which nn/ops/elementwise.cpp builds all other functions. A comparison gives 1 or 0.
enum class Op : std::uint8_t {
  load,      ///< Reads input `a`.
  store,     ///< Writes register `a` to output `to`.
  constant,  ///< Gives `number`.
  // Of one register:
  detach,
  abs,
  round,
  sqrt,
  exp,
  log,
  log1p,
  sin,
  cos,
  tanh,
  sigmoid,
  erf,
  // Of two:
  add,
  subtract,
  multiply,
  divide,
  pow,
  less,
  less_equal,
  equal,
  // Of three:
  where,
};

constexpr int arity_of(Op op) {
  if (op < Op::add) return op < Op::detach ? 0 : 1;
  return op < Op::where ? 2 : 3;
}

/// Sets register `to` from the registers `a`, `b` and `c`.
struct Instruction {
  Op op = Op::constant;
  std::uint8_t to = 0;
  std::uint8_t a = 0;
  std::uint8_t b = 0;
  std::uint8_t c = 0;
  float number = 0;
};

constexpr int max_operands = 12;

/// Its limits let a program and its operands fit into the 4 KiB of a CUDA kernel's arguments.
struct Program {
  static constexpr int max_length = 224;
  static constexpr int max_registers = 24;

  int length = 0;
  int registers = 0;
  std::array<Instruction, max_length> code;
};

/// The outputs have one shape, and the inputs are broadcast to it. On a GPU, each may be float32 or bfloat16.
struct Evaluate {
  static constexpr std::string_view name = "elementwise";
  Program program;
  std::array<View, max_operands> inputs;
  std::array<Output, max_operands> outputs;

  auto operands() {
    const auto tie_all = [](auto&... views) { return std::tie(views...); };
    return std::tuple_cat(std::apply(tie_all, inputs), std::apply(tie_all, outputs));
  }
  constexpr const View& subject() const { return outputs[0]; }
  std::vector<double> constants() const;
};

/// The outputs' axes, fastest first, with neighbours merged wherever all inputs allow.
struct Broadcast {
  explicit Broadcast(const Evaluate& args);

  int axes = 0;
  std::array<Index, 5> sizes{1};
  std::array<std::array<Index, 5>, max_operands> strides{};  ///< Of each input. They are 0 where it is repeated.
};

}  // namespace whorl::kernels::elementwise
