// An owning, checked wrapper for the descriptors of cuDNN's backend (graph) API.
#pragma once

#include <cudnn.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace whorl::kernels::cudnn {

/// Throws an Error that names the call, unless `status` is success.
void check(cudnnStatus_t status, const char* call);

// cuDNN's name for the type of a value.
template <class T>
void type_of(T) = delete;
constexpr auto type_of(std::int64_t) { return CUDNN_TYPE_INT64; }
constexpr auto type_of(float) { return CUDNN_TYPE_FLOAT; }
constexpr auto type_of(void*) { return CUDNN_TYPE_VOID_PTR; }
constexpr auto type_of(cudnnHandle_t) { return CUDNN_TYPE_HANDLE; }
constexpr auto type_of(cudnnDataType_t) { return CUDNN_TYPE_DATA_TYPE; }
constexpr auto type_of(cudnnConvolutionMode_t) { return CUDNN_TYPE_CONVOLUTION_MODE; }
constexpr auto type_of(cudnnBackendHeurMode_t) { return CUDNN_TYPE_HEUR_MODE; }
constexpr auto type_of(cudnnBackendNumericalNote_t) { return CUDNN_TYPE_NUMERICAL_NOTE; }

/// Copies share one descriptor. A descriptor keeps alive the descriptors that were set as its attributes.
class Descriptor {
 public:
  using Attribute = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t native() const { return shared_->native; }

  template <class T>
  Descriptor& set(Attribute attribute, const T& value) {
    return set(attribute, type_of(T{}), 1, static_cast<const void*>(&value));
  }
  template <class T>
  Descriptor& set(Attribute attribute, const std::vector<T>& values) {
    return set(attribute, type_of(T{}), std::ssize(values), static_cast<const void*>(values.data()));
  }
  Descriptor& set(Attribute attribute, const Descriptor& part);

  Descriptor& finalize();

  /// Returns false if cuDNN does not support the descriptor. Still throws if the installation is broken.
  bool try_to_finalize();

  /// Returns at most `limit` values of an attribute.
  template <class T>
  std::vector<T> get(Attribute attribute, std::int64_t limit) const {
    std::vector<T> values(limit);
    values.resize(get(attribute, type_of(T{}), limit, values.data()));
    return values;
  }
  std::vector<Descriptor> get_descriptors(Attribute attribute, cudnnBackendDescriptorType_t type,
                                          std::int64_t limit) const;
  std::int64_t count_descriptors(Attribute attribute) const;

 private:
  struct Shared {
    ~Shared() {
      if (native != nullptr) static_cast<void>(cudnnBackendDestroyDescriptor(native));
    }

    cudnnBackendDescriptorType_t type{};
    cudnnBackendDescriptor_t native = nullptr;
    std::vector<std::shared_ptr<Shared>> sources;
  };

  Descriptor& set(Attribute attribute, cudnnBackendAttributeType_t type, std::int64_t count, const void* values);
  std::int64_t get(Attribute attribute, cudnnBackendAttributeType_t type, std::int64_t limit, void* values) const;

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace whorl::kernels::cudnn
