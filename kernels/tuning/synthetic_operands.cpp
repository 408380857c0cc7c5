#include <whorl/core/random.h>
#include <whorl/kernels/tuning/synthetic_operands.h>

#include <algorithm>

namespace whorl::kernels {

SyntheticOperands::SyntheticOperands(const Call& original) : call_(original) {
  std::vector<void*> addresses;
  for (const Operand& operand : original.signature.operands(original.args)) {
    addresses.push_back(nullptr);
    if (!operand.present()) continue;
    const Tensor& tensor = memory_.emplace_back(Tensor::empty(operand.shape, operand.device, operand.dtype));
    addresses.back() = tensor.data();
    fill_with_noise(tensor, addresses.size());
    if (operand.is_output) outputs_.push_back(tensor);
  }
  args_ = original.signature.moved_to(original.args, addresses);
  call_.args = args_.get();
}

// Copies a short random sequence from the host, and repeats it by doubling. Its length is prime, so rows do not repeat.
void fill_with_noise(const Tensor& tensor, std::uint64_t seed) {
  std::vector<float> noise(std::min<Index>(tensor.size(), 8191));
  for (std::size_t i = 0; i < noise.size(); ++i) noise[i] = static_cast<float>(2 * Random(seed).uniform(i) - 1);
  tensor.alias({.c = std::ssize(noise)}).assign(noise);
  for (Index done = std::ssize(noise); done < tensor.size(); done *= 2) {
    const Shape piece{.c = std::min(done, tensor.size() - done)};
    copy(tensor.alias(piece, done), tensor.alias(piece), tensor.device().stream());
  }
}

}  // namespace whorl::kernels
