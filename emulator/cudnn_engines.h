// The engines that the emulator offers in place of cuDNN's, and how they read a graph.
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
  enum class Flaw : std::uint8_t { none, wrong_results, never_finalizes, huge_workspace };

  std::vector<cudnnBackendNumericalNote_t> notes;
  Flaw flaw = Flaw::none;
  std::int64_t index = 0;
  bool is_real = false;  ///< The real library offered it, and answers for it.
};

/// What a descriptor has been told, kept beside the real one.
struct Record {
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
  const Record& part(Attribute attribute) const { return *parts.at(attribute); }

  cudnnBackendDescriptorType_t type{};
  bool finalized = false;
  std::map<Attribute, std::vector<char>> values;
  std::map<Attribute, std::shared_ptr<const Record>> parts;

  // In a configuration or an engine that came from the heuristics:
  Engine engine;
  std::shared_ptr<const Record> operation;

  std::int64_t workspace_bytes = 0;  ///< Of a plan.
};

/// Those that a caller must pass over come first.
std::vector<Engine> engines_for(const Record& operation, cudnnBackendHeurMode_t mode);

std::int64_t workspace_bytes(const Record& configuration);

/// Checks the operands in the variant pack, and enqueues the plan's operation.
cudnnStatus_t execute(const Record& plan, const Record& pack, int gpu, cudaStream_t stream);

}  // namespace whorl::emulator
