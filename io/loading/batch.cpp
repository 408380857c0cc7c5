#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/loading/batch.h>

#include <ranges>

namespace whorl::io {

const Tensor& Batch::at(const std::string& name) const {
  const auto found = named.find(name);
  if (found != named.end()) return found->second;
  fail<InputError>("The batch has no tensor '{}'. Its named ones are [{}].", name,
                   fmt::join(named | std::views::keys, ", "));
}

std::vector<Tensor*> Batch::sample_tensors() {
  std::vector tensors{&input, &target, &mask, &metric};
  for (auto& [name, tensor] : named) tensors.push_back(&tensor);
  return tensors;
}

void Batch::place(const std::shared_ptr<const BatchPart>& part) {
  for (Tensor* tensor : sample_tensors()) {
    if (tensor->defined()) *tensor = tensor->with_placement({.part = part});
  }
}

}  // namespace whorl::io
