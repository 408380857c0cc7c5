#include <whorl/apps/labs/checker/kernel_case.h>
#include <whorl/apps/labs/checker/values.h>
#include <whorl/apps/labs/checker/verdict.h>

#include <limits>

namespace whorl::labs {

std::vector<Tensor> KernelCase::tensors_on(Device device) const {
  std::vector<Tensor> tensors(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const kernels::Operand& operand = operands[i];
    if (!operand.present()) continue;
    std::vector<float> values(operand.size(), std::numeric_limits<float>::quiet_NaN());
    if (i + 1 < operands.size() || operand.accumulate) values = noise(operand.shape, i).values();
    for (float& value : values) value += i == 0 ? mean : 0;
    tensors[i] = Tensor::empty(operand.shape, device, operand.dtype);
    tensors[i].assign(values);
  }
  return tensors;
}

kernels::Table::Row& KernelCase::row_for(const kernels::Call& call, std::string_view variant) const {
  kernels::Table& table = kernels::Table::named(kernel);
  for (kernels::Table::Row* row : table.candidates(call)) {
    if (row->name == variant) return *row;
  }
  reject(
      fmt::format("The table of {} has no CUDA row named \"{}\" that supports this call. Keep the starter's "
                  "`Register` line and its `supports` function.",
                  kernel, variant));
}

}  // namespace whorl::labs
