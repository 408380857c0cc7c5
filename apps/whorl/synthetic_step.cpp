#include <whorl/apps/whorl/synthetic_step.h>
#include <whorl/core/random.h>

namespace whorl::app {

SyntheticStep::SyntheticStep(const nn::Architecture& architecture, const Shape& batch, Device device,
                             const dist::Group& group)
    : model_(nn::Autoencoder::create(architecture)),
      adam_(group.agree_on([&] { return model_->initialize(device); }), {.lr = 1e-4F}),
      step_(*model_, adam_, group) {
  const Range mine = group.shard().part_of(batch.n);
  const Tensor input = group.agree_on([&] { return Tensor::empty(batch.with_samples(mine.count), device); });
  batch_ = {.input = input, .target = input, .global_samples = batch.n, .global_values = batch.size()};
  step_.rehearse(batch_);

  const Shape one = batch.with_samples(1);
  std::vector<float> values(one.size());
  for (Index sample = 0; sample < mine.count; ++sample) {
    const Random random = Random(0).fork(mine.first + sample);
    for (Index i = 0; i < one.size(); ++i) values[i] = static_cast<float>(random.normal(i));
    input.alias(one, sample * one.size()).assign(values);
  }
}

}  // namespace whorl::app
