#include <whorl/core/check.h>
#include <whorl/kernels/conv/cudnn_descriptor.h>

#include <algorithm>
#include <array>
#include <string>

namespace whorl::kernels::cudnn {
namespace {

/// Adds which attribute or descriptor type the call was about, by its number in cudnn_graph.h.
void check_about(cudnnStatus_t status, const char* call, const char* subject, int number) {
  if (status != CUDNN_STATUS_SUCCESS) check(status, fmt::format("{} for {} {}", call, subject, number).c_str());
}

}  // namespace

void check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> reason{};
  cudnnGetLastErrorString(reason.data(), reason.size());
  fail("cuDNN failed in {}: {}{}.", call, cudnnGetErrorString(status),
       reason[0] == '\0' ? "" : fmt::format(" ({})", reason.data()));
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  shared_->type = type;
  check_about(cudnnBackendCreateDescriptor(type, &shared_->native), "cudnnBackendCreateDescriptor", "type", type);
}

Descriptor& Descriptor::set(Attribute attribute, cudnnBackendAttributeType_t type, std::int64_t count,
                            const void* values) {
  const cudnnStatus_t status = cudnnBackendSetAttribute(native(), attribute, type, count, values);
  check_about(status, "cudnnBackendSetAttribute", "attribute", attribute);
  return *this;
}

Descriptor& Descriptor::set(Attribute attribute, const Descriptor& part) {
  shared_->sources.push_back(part.shared_);
  return set(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, static_cast<const void*>(&part.shared_->native));
}

Descriptor& Descriptor::finalize() {
  check_about(cudnnBackendFinalize(native()), "cudnnBackendFinalize", "type", shared_->type);
  return *this;
}

bool Descriptor::try_to_finalize() {
  const cudnnStatus_t status = cudnnBackendFinalize(native());
  if (status == CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED || status == CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH) {
    check_about(status, "cudnnBackendFinalize", "type", shared_->type);
  }
  return status == CUDNN_STATUS_SUCCESS;
}

std::int64_t Descriptor::get(Attribute attribute, cudnnBackendAttributeType_t type, std::int64_t limit,
                             void* values) const {
  std::int64_t count = 0;
  const cudnnStatus_t status = cudnnBackendGetAttribute(native(), attribute, type, limit, &count, values);
  check_about(status, "cudnnBackendGetAttribute", "attribute", attribute);
  return values == nullptr ? count : std::min(count, limit);
}

std::int64_t Descriptor::count_descriptors(Attribute attribute) const {
  return get(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
}

std::vector<Descriptor> Descriptor::get_descriptors(Attribute attribute, cudnnBackendDescriptorType_t type,
                                                    std::int64_t limit) const {
  if (limit == 0) return {};
  // cuDNN fills descriptors that the caller has created.
  std::vector<Descriptor> parts;
  std::vector<cudnnBackendDescriptor_t> natives(limit);
  for (cudnnBackendDescriptor_t& native : natives) {
    const Descriptor& part = parts.emplace_back(type);
    part.shared_->sources.push_back(shared_);
    native = part.native();
  }
  const std::int64_t count = get(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, limit, static_cast<void*>(natives.data()));
  parts.erase(parts.begin() + count, parts.end());
  return parts;
}

}  // namespace whorl::kernels::cudnn
