#include <whorl/core/check.h>
#include <whorl/core/random.h>
#include <whorl/nn/models/layer.h>
#include <whorl/nn/models/registry.h>
#include <whorl/workflows/bench/synthetic_step.h>

namespace whorl::workflows {
namespace {

io::AxisSet periodic_axes(const std::string& letters, int dimensions) {
  constexpr std::string_view all = "zyx";
  const std::string own(all.substr(3 - dimensions));
  require(letters.find_first_not_of(own + ", ") == std::string::npos,
          "{} {} names an axis that {} lacks. Its space axes are {}.", "periodic"_option, letters, "shape"_option, own);
  return each_axis([&](int axis) { return letters.find(all[axis]) != std::string::npos; });
}

nn::Architecture architecture_of(const Workload& workload, const Shape& batch) {
  require(workload.model == "cae" || !workload.ratio, "{} is for {} cae. The ratio of {} is fixed.", "ratio"_option,
          "model"_option, workload.model);
  const int dimensions = static_cast<int>(workload.shape.size()) - 2;
  const nn::ModelKind* kind = nn::find_model(workload.model);
  require(workload.model == "cae" || kind == nullptr || kind->has_backbone || workload.periodic.empty(),
          "{} is for {} cae and the surrogates. The edges of {} are fixed.", "periodic"_option, "model"_option,
          workload.model);
  const io::AxisSet periodic = periodic_axes(workload.periodic, dimensions);
  if (workload.model == "unet") {
    return nn::design_stack(nn::unet_layers({}, nn::usual_unet_width, nn::usual_unet_depth), {}, dimensions, batch,
                            periodic);
  }
  return nn::design_autoencoder(workload.model, dimensions, batch,
                                {.ratio = workload.ratio.value_or(16), .periodic = periodic});
}

/// Returns the options as `whorl train` sets them for a built-in model.
nn::StepOptions without_checks(nn::StepOptions options) {
  options.check_replays = false;
  return options;
}

}  // namespace

SyntheticStep::SyntheticStep(const Workload& workload, Device device, nn::Precision precision, const dist::Group& group,
                             const nn::StepOptions& options)
    : shape_(workload.batch_shape()),
      sharing_(group, options.split_domain),
      mine_(sharing_.shard.part_of(shape_.n)),
      model_(nn::Network::create(architecture_of(workload, shape_))),
      adam_(group.agree_on([&] { return model_->initialize(device, {.precision = precision}); }), {.lr = 1e-4F}),
      step_(*model_, adam_, group, without_checks(options)),
      batch_{.global_samples = shape_.n, .global_values = shape_.size(), .stable = true} {
  Extent part = shape_.space();
  if (sharing_.part.count > 1) batch_.whole = part;
  part[split_axis(shape_.space())] = sharing_.part.part_of(std::ranges::max(part)).count;
  group.agree([&] {
    batch_.input = batch_.target = Tensor::empty(Shape::of(mine_.count, part, shape_.c), device);
    if (field_type(precision, device) == DType::bfloat16)
      batch_.input = Tensor::empty(batch_.target.shape(), device, DType::bfloat16);
  });
  step_.dry_run(batch_);
}

void SyntheticStep::fill_with_noise() const {
  const Shape one = batch_.input.shape().with_samples(1);
  std::vector<float> values(one.size());
  for (Index sample = 0; sample < mine_.count; ++sample) {
    const Random random = Random(sharing_.part.index).fork(mine_.first + sample);
    for (Index i = 0; i < one.size(); ++i) values[i] = static_cast<float>(random.normal(i));
    for (const Tensor& fields : {batch_.input, batch_.target}) fields.alias(one, sample * one.size()).assign(values);
  }
}

}  // namespace whorl::workflows
