// Internal. Type-erased access to a kernel's arguments, for the tuner and the trace.
#pragma once

#include <whorl/core/view.h>

#include <memory>
#include <span>
#include <tuple>
#include <vector>

namespace whorl::kernels {

struct Operand : Output {
  bool is_output = false;
};

/// The part of a call's tuning key that its operands' shapes do not give.
struct Settings {
  std::vector<Index> numbers;
  bool rounds = false;  ///< Whether the call's variants may round float32 inputs.
};

struct Signature {
  std::vector<Operand> (*operands)(const void* args) = nullptr;
  double (*flops)(const void* args) = nullptr;
  std::vector<double> (*constants)(const void* args) =
      nullptr;                                       ///< Null unless the kernel takes numbers from the host.
  Settings (*settings)(const void* args) = nullptr;  ///< Null unless the kernel is tuned.
  /// Returns a copy of the arguments, with a new address for each operand.
  std::shared_ptr<void> (*moved_to)(const void* args, std::span<void* const> addresses) = nullptr;
};

template <class Args, class Visit>
void for_each_operand(Args& args, const Visit& visit) {
  std::apply([&](auto&... operands) { (visit(operands), ...); }, args.operands());
}

/// Returns whether every operand is aligned to 16 bytes.
template <class Args>
bool operands_are_aligned(Args args) {
  bool aligned = true;
  for_each_operand(args, [&](const View& view) { aligned &= reinterpret_cast<std::uintptr_t>(view.data) % 16 == 0; });
  return aligned;
}

inline Operand as_operand(const View& view) { return {{view}, false}; }
inline Operand as_operand(const Output& output) { return {output, true}; }

template <class Args>
constexpr Signature signature_of() {
  Signature signature;
  signature.operands = [](const void* args) {
    Args copy = *static_cast<const Args*>(args);
    return std::apply([](const auto&... all) { return std::vector<Operand>{as_operand(all)...}; }, copy.operands());
  };
  signature.moved_to = [](const void* args, std::span<void* const> addresses) -> std::shared_ptr<void> {
    auto moved = std::make_shared<Args>(*static_cast<const Args*>(args));
    auto next = addresses.begin();
    for_each_operand(*moved, [&](View& operand) { operand.data = *next++; });
    return moved;
  };
  if constexpr (requires(Args args) { args.flops(); }) {
    signature.flops = [](const void* args) { return static_cast<const Args*>(args)->flops(); };
  }
  if constexpr (requires(Args args) { args.constants(); }) {
    signature.constants = [](const void* args) { return static_cast<const Args*>(args)->constants(); };
  }
  if constexpr (requires(Args args) { args.settings(); }) {
    signature.settings = [](const void* args) { return static_cast<const Args*>(args)->settings(); };
  }
  return signature;
}

/// One call of a kernel.
struct Call {
  const void* args;
  View subject;
  Signature signature;

  /// Returns the least memory traffic: each operand once, or twice if it accumulates. Halos and scratch are not
  /// counted.
  double bytes() const {
    double bytes = 0;
    for (const Operand& operand : signature.operands(args)) {
      if (operand.present()) bytes += static_cast<double>(operand.bytes()) * (operand.accumulate ? 2 : 1);
    }
    return bytes;
  }

  /// Returns the operations of a direct convolution or matrix product, and 0 for other kernels.
  double flops() const { return signature.flops != nullptr ? signature.flops(args) : 0; }
};

}  // namespace whorl::kernels
