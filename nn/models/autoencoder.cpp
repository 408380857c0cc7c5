#include <whorl/core/check.h>
#include <whorl/nn/models/models.h>
#include <whorl/nn/models/padding.h>

namespace whorl::nn {

std::unique_ptr<Autoencoder> Autoencoder::create(const Architecture& architecture) {
  require(architecture.has_latent(), "Autoencoder: this {} has no latent. Use Network::create.", architecture.model);
  return std::unique_ptr<Autoencoder>(&dynamic_cast<Autoencoder&>(*Network::create(architecture).release()));
}

Tensor Autoencoder::pad_to_stride(const Tensor& field) const { return pad_to_multiple(field, architecture().stride); }

}  // namespace whorl::nn
