// The engines that the emulator offers in place of cuDNN's, and how they run an operation graph.
#pragma once

#include <cudnn.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <vector>

namespace whorl::emulator {

struct Engine {
  /// A defect that is planted in an engine, to test that Whorl avoids such engines.
  enum class Defect : std::uint8_t { none, wrong_results, never_finalizes, huge_workspace };

  std::vector<cudnnBackendNumericalNote_t> notes;
  Defect defect = Defect::none;
  std::int64_t index = 0;
  bool is_real = false;  ///< The real library offered this engine, and answers queries about it.
};

/// The attributes that were set on a cuDNN descriptor, kept beside the real descriptor.
struct DescriptorState {
  using Attribute = cudnnBackendAttributeName_t;

  template <class T>
  std::vector<T> list(Attribute attribute) const {
    const auto found = values.find(attribute);
    if (found == values.end() || found->second.empty()) return {};
    std::vector<T> list(found->second.size() / sizeof(T));
    std::memcpy(static_cast<void*>(list.data()), found->second.data(), list.size() * sizeof(T));
    return list;
  }
  template <class T>
  T value(Attribute attribute, T otherwise = {}) const {
    const std::vector<T> all = list<T>(attribute);
    return all.empty() ? otherwise : all.front();
  }
  const DescriptorState& part(Attribute attribute) const { return *parts.at(attribute); }

  cudnnBackendDescriptorType_t type{};
  bool finalized = false;
  std::map<Attribute, std::vector<char>> values;
  std::map<Attribute, std::shared_ptr<const DescriptorState>> parts;

  // These two are set for an engine or a configuration that came from the heuristics.
  Engine engine;
  std::shared_ptr<const DescriptorState> operation;

  std::int64_t workspace_bytes = 0;  ///< Set for an execution plan.
};

/// Returns the heuristics' list of engines. The engines that a caller must reject come first.
std::vector<Engine> engines_for(const DescriptorState& operation, cudnnBackendHeurMode_t mode);

std::int64_t workspace_bytes(const DescriptorState& configuration);

/// Checks the operands in the variant pack, and enqueues the plan's operation.
cudnnStatus_t execute(const DescriptorState& plan, const DescriptorState& pack, int gpu, cudaStream_t stream);

}  // namespace whorl::emulator
