#include <fmt/ranges.h>
#include <whorl/capi/gpu.h>
#include <whorl/capi/model.h>
#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/core/memory/pool.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/select/subsample.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/nn/infer/periodicity.h>
#include <whorl/nn/infer/rollout.h>
#include <whorl/nn/infer/rollout_limits.h>
#include <whorl/nn/ops/arithmetic.h>

#include <algorithm>
#include <charconv>

namespace whorl::capi {
namespace {

namespace fs = std::filesystem;

/// The pools keep a set of blocks for each shape, which must not crowd out the solver.
constexpr std::size_t most_shapes_kept = 8;

fs::path model_file(const std::string& run) {
  require(fs::exists(run), "There is no run at '{}'. Give the folder that whorl train wrote.", run);
  if (!fs::is_directory(run)) return run;
  fs::path file = fs::path(run) / "model.safetensors";
  require(fs::exists(file), "{} holds no model.safetensors. Has it been trained?", run);
  return file;
}

nn::TrainedModel load_model(const std::string& run, Device device, nn::Precision precision) {
  const fs::path path = model_file(run);
  const io::TensorFile file = io::read_safetensors(path);
  require(file.metadata.contains("architecture"),
          "{} holds weights, but does not say for which model. Give the folder that whorl train wrote.", path.string());
  return nn::TrainedModel::from(file, path, device, precision);
}

/// A model that does not say how its data was read gets the usual letters.
std::string space_letters(const nn::TrainedModel& model) {
  const auto dimensions = static_cast<std::size_t>(model.network->architecture().dimensions);
  std::string letters = model.space_letters.empty() ? model.reading.axes : model.space_letters;
  std::erase_if(letters, [](char letter) { return io::detail::role_of(letter) != io::detail::Role::space; });
  return letters.size() == dimensions ? letters : std::string("zyx").substr(3 - dimensions);
}

/// Returns the whole output, put together from its tiles.
Tensor compute_whole(const nn::TiledModel& model, const Tensor& input) {
  const nn::FieldSource source = model.source(input);
  const nn::Tiling& tiles = model.tiles();
  if (tiles.count() == 1) return model.compute(source, tiles.cells(0));
  Tensor whole;
  for (Index index = 0; index < tiles.count(); ++index) {
    const Tensor tile = model.compute(source, tiles.cells(index));
    if (!whole.defined()) whole = Tensor::empty(tile.shape().with_space(tiles.field), tile.device());
    paste(tile, tiles.cells(index).origin, whole);
  }
  return whole;
}

/// Judges each sample's rollout as `whorl predict` would.
void require_within_limits(const nn::TrainedModel& model, const Converter::Input& history, const Tensor& frame,
                           Index step) {
  const std::vector<float> start = history.values.values();
  const std::vector<float> predicted = nn::cast(frame, DType::float32).values();
  std::vector<float> valid = history.mask.defined() ? history.mask.values() : std::vector<float>(predicted.size(), 1);
  std::ranges::replace(valid, 0.0F, NAN);
  const Index samples = frame.shape().n;
  for (Index n = 0; n < samples; ++n) {
    const auto sample = [&](std::span<const float> all) {
      return all.subspan(n * all.size() / samples, all.size() / samples);
    };
    if (const auto blow_up = nn::RolloutLimits(model, sample(start)).check(step, sample(predicted), sample(valid)))
      fail<InputError>("The rollout blows up: {}. The frames before that can be predicted.", blow_up->describe(model));
  }
}

}  // namespace

Device device_named(const std::string& name) {
  if (name == "cpu" || (name == "auto" && find_gpus().gpus.empty())) return Device::cpu();
  const bool is_current = name == "cuda" || name == "auto";
  int index = 0;
  if (!is_current) {
    const char* end = name.data() + name.size();
    require(name.starts_with("cuda:") &&
                std::from_chars(&name[5], end, index) == std::from_chars_result{.ptr = end, .ec = std::errc()},
            "The device must be auto, cpu, cuda or like cuda:0, not '{}'.", name);
  }
  require(!find_gpus().gpus.empty(), "No CUDA GPU can be used: {}. Load the model on cpu.", find_gpus().why_none);
  return Device::cuda(is_current ? current_gpu() : index);
}

void release_idle_memory(Device device) {
  Pool::of(device).trim();
  Pool::of(Device::cpu()).trim();
}

Model::Model(const std::string& run, Device device, const std::string& precision)
    : device_(device),
      trained_(load_model(run, device, nn::precision_named(precision))),
      space_(space_letters(trained_)),
      description_{
          {"task", task().name()},
          {"axes", space_},
          {"channels", fmt::format("{}", fmt::join(trained_.channels, ","))},
          {"targets", fmt::format("{}", fmt::join(task().targets, ","))},
          {"parameters", fmt::format("{}", fmt::join(task().conditioning.parameter_names(), ","))},
          {"inputs", fmt::format("{}", fmt::join(task().conditioning.inputs, ","))},
          {"stride", std::to_string(task().stride * (task().steps_in_time() ? nn::time_step_of(trained_.reading) : 1))},
          {"fingerprint", trained_.fingerprint()},
          {"device", to_string(device)},
          {"precision", name_of(trained_.network->precision())}},
      fields_(trained_.normalization, architecture().channels, device),
      predictions_(trained_.normalization, architecture().channels, device, nn::RolloutLimits::safe_ranges(trained_)),
      latents_({}, architecture().latent_channels, device),
      targets_(task().target_normalization, std::ssize(task().targets), device),
      conditions_(task().conditioning, device) {}

const std::string& Model::describe(const std::string& key) const {
  if (const auto found = description_.find(key); found != description_.end()) return found->second;
  std::vector<std::string> keys;
  keys.reserve(description_.size());
  for (const auto& [known, text] : description_) keys.push_back(known);
  fail<InputError>("A model has no '{}'. Choose from {}.", key, fmt::join(keys, ", "));
}

// The library's own messages name options of training, which mean nothing to a solver.
nn::Autoencoder& Model::autoencoder() const {
  require(task().target_is_input(), "This model was trained for the task {}, and has no latent. See whorl_predict.",
          task().name());
  require(architecture().has_latent(), "This model has no latent. Train a model that has one, such as cae.");
  return trained_.autoencoder();
}

Sizes Model::input_sizes() const {
  const Extent& profile = trained_.normalization.profile_size;
  const Extent space = architecture().is_dense()
                           ? architecture().dense_field
                           : each_axis([&](int axis) { return profile[axis] > 1 ? profile[axis] : 0; });
  return {.frame = Shape::of(0, space, architecture().channels), .frames = task().history};
}

Sizes Model::output_sizes(const Axes& axes, const Sizes& input) const {
  Sizes needed = input_sizes();
  for (const auto axis : {&Shape::n, &Shape::d, &Shape::h, &Shape::w}) {
    if (needed.frame.*axis == 0) needed.frame.*axis = input.frame.*axis;
  }
  axes.require_shape(input, needed);
  if (!task().target_is_input()) return {.frame = task().target_shape(input.frame)};
  return {.frame = nn::latent_shape_of(autoencoder().architecture(), input.frame, periodic_axes(input.frame.space()))};
}

void Model::set_periodic(const std::string& letters) {
  const bool is_word = letters == "none" || letters == "auto";
  require(is_word || (!letters.empty() && letters.find_first_not_of(space_) == std::string::npos),
          "The periodic axes must be auto, none or some of the letters {}, not '{}'.", space_, letters);
  const std::string own = std::string(3 - space_.size(), ' ') + space_;
  const io::AxisSet axes =
      each_axis([&](int axis) { return !is_word && letters.find(own[axis]) != std::string::npos; });
  declare_periodic(letters == "auto" ? std::nullopt : std::optional(axes));
}

void Model::declare_periodic(const std::optional<io::AxisSet>& axes) {
  if (std::exchange(declared_periodic_, axes) != axes || !axes) recent_models_.clear();
}

void Model::find_periodic(const whorl_array* fields) {
  const Array all("field", fields, space_);
  const Shape& shape = all.sizes.frame;
  nn::FieldEvidence evidence{.size = shape.space()};
  const bool wraps = architecture().periodic != io::AxisSet{} && !architecture().is_dense();
  output_sizes(all.axes, all.sizes);  // refuses fields that do not fit
  if (device_.is_cuda()) wait_for_caller(device_, stream_);
  const Index count = wraps ? std::min(shape.n, nn::FieldEvidence::most_samples) : 0;
  for (Index i = 0; i < count; ++i) {
    Array one = all;
    one.sizes.frame.n = 1;
    one.data = static_cast<std::byte*>(all.data) +
               io::stratified_sample(shape.n, i, count) * all.strides.frame.n * fields->type;
    evidence.samples.push_back(nn::source_of(fields_.read(one, trained_.reading.mask_invalid).values));
  }
  declare_periodic(nn::periodic_axes(trained_, evidence));
}

void Model::set_inputs(const whorl_array* inputs) {
  const Array array("inputs", inputs, space_);
  if (device_.is_cuda()) wait_for_caller(device_, stream_);
  conditions_.set_inputs(array, trained_.reading.mask_invalid);
}

io::AxisSet Model::periodic_axes(const Extent& size, const Tensor& input) const {
  nn::FieldEvidence evidence{.size = size, .declared = declared_periodic_};
  const Index samples = input.defined() ? input.shape().n : 0;
  const Index count = std::min(samples, nn::FieldEvidence::most_samples);
  for (Index i = 0; i < count; ++i) {
    const Shape one = input.shape().with_samples(1);
    evidence.samples.push_back(nn::source_of(input.alias(one, io::stratified_sample(samples, i, count) * one.size())));
  }
  return nn::periodic_axes(trained_, evidence);
}

void Model::require_expected_latent(const Extent& size, const io::AxisSet& periodic) const {
  const Shape field = Shape::of(1, size, 1);
  if (nn::latent_shape_of(architecture(), field, periodic) ==
      nn::latent_shape_of(architecture(), field, periodic_axes(size)))
    return;
  std::string letters;
  for (std::size_t i = 0; i < space_.size(); ++i) {
    if (periodic[3 - space_.size() + i]) letters += space_[i];
  }
  fail<InputError>(
      "The values of these fields repeat along {}, but their size suggests otherwise, and the latent's shape depends "
      "on "
      "that. Give whorl_set_periodic the axes along which they repeat, here \"{}\", and then call whorl_output_shape.",
      letters.empty() ? "no axis" : letters, letters.empty() ? "none" : letters);
}

const nn::TiledModel& Model::tiled(nn::Operation operation, const Shape& fields,
                                   const std::function<io::AxisSet()>& periodic) {
  const auto found = std::ranges::find_if(recent_models_, [&](const nn::TiledModel& model) {
    const nn::TiledModel::Options& options = model.options();
    return options.operation == operation && options.field == fields.space() && options.samples == fields.n;
  });
  if (found != recent_models_.end()) return *found;
  return recent_models_.emplace_back(trained_, nn::TiledModel::Options{.operation = operation,
                                                                       .field = fields.space(),
                                                                       .periodic = periodic(),
                                                                       .device = device_,
                                                                       .samples = fields.n});
}

void Model::input_shape(const char* axes, std::int64_t* shape) const {
  Axes("input", axes, space_).scatter(input_sizes(), shape);
}

void Model::output_shape(const char* input_axes, const std::int64_t* input_shape, const char* output_axes,
                         std::int64_t* output_shape) const {
  const Axes axes("input", input_axes, space_);
  Axes("output", output_axes, output_space()).scatter(output_sizes(axes, axes.sizes_of(input_shape)), output_shape);
}

void Model::prepare(const Shape& fields) {
  if (device_.is_cuda()) wait_for_caller(device_, stream_);
  if (std::ranges::count(recent_shapes_, fields) > 0) return;
  if (recent_shapes_.size() == most_shapes_kept) {
    release_idle_memory(device_);
    recent_shapes_.clear();
    recent_models_.clear();
  }
  recent_shapes_.push_back(fields);
}

void Model::encode(const whorl_array* fields, const whorl_array* latents) {
  autoencoder();
  const Array from("field", fields, space_);
  const Array to("latent", latents, space_);
  to.axes.require_shape(to.sizes, output_sizes(from.axes, from.sizes));
  const Shape& shape = from.sizes.frame;
  if (shape.n == 0) return;

  prepare(shape);
  const NoGradient no_gradient;
  const Tensor input = fields_.read(from, trained_.reading.mask_invalid).values;
  const nn::TiledModel& model = tiled(nn::Operation::encode, shape, [&] {
    const io::AxisSet periodic = periodic_axes(shape.space(), input);
    require_expected_latent(shape.space(), periodic);
    return periodic;
  });
  latents_.write(compute_whole(model, conditions_.at(0, shape).after(input)), to);
}

void Model::decode(const whorl_array* latents, const whorl_array* fields) {
  autoencoder();
  const Array from("latent", latents, space_);
  const Array to("field", fields, space_);
  const Shape& shape = to.sizes.frame;
  const Sizes usual = output_sizes(to.axes, to.sizes);
  // The latent's size shows which axes were wrapped when it was made.
  const io::AxisSet periodic = nn::wrapped_in_latent(architecture(), shape.space(), from.sizes.frame.space());
  if (from.sizes != Sizes{.frame = nn::latent_shape_of(architecture(), shape, periodic)})
    from.axes.require_shape(from.sizes, usual);
  if (shape.n == 0) return;

  prepare(shape);
  const NoGradient no_gradient;
  std::erase_if(recent_models_, [&](const nn::TiledModel& model) {
    const nn::TiledModel::Options& options = model.options();
    return options.operation == nn::Operation::decode && options.field == shape.space() && options.periodic != periodic;
  });
  const Tensor input = conditions_.at(0, shape).after(latents_.read(from).values);
  fields_.write(compute_whole(tiled(nn::Operation::decode, shape, [&] { return periodic; }), input), to);
}

void Model::predict(const whorl_array* input, const whorl_array* output) {
  require(!task().target_is_input(), "This model is an autoencoder, which predicts nothing. See whorl_encode.");
  const Array from("input", input, space_);
  const Array to("output", output, output_space());
  Sizes needed = output_sizes(from.axes, from.sizes);
  if (task().steps_in_time()) needed.frames = to.sizes.frames;
  to.axes.require_shape(to.sizes, needed);
  if (from.sizes.frame.n == 0) return;

  prepare(from.sizes.frame);
  const NoGradient no_gradient;
  const Converter::Input history = fields_.read(from, trained_.reading.mask_invalid);
  const Shape& shape = from.sizes.frame;
  conditions_.require_for(to.sizes.frames, shape);
  if (task().has_numeric_targets()) {
    targets_.write((*trained_.network)(conditions_.at(0, shape).after(history.values)), to);
    return;
  }
  const nn::TiledModel& model =
      tiled(nn::Operation::forward, shape, [&] { return periodic_axes(shape.space(), history.values); });
  nn::Sequential step{[&](const Tensor& frames) { return compute_whole(model, frames); }};
  // A reduced-order model has no tiles, and stays in its latent.
  nn::Rollout rollout(architecture().parts.empty() ? static_cast<nn::Module&>(step) : *trained_.network,
                      history.values);
  rollout.set_mask(history.mask);
  const Index at_once = rollout.frames_at_once();
  std::vector<Tensor> predicted;
  ProgressMeter meter("Predicting", to.sizes.frames);
  for (Index frame = 0; frame < to.sizes.frames; ++frame, meter.advance()) {
    if (frame % at_once == 0) {
      std::vector<nn::Conditions> steps;
      for (Index step = frame; step < std::min(frame + at_once, to.sizes.frames); ++step)
        steps.push_back(conditions_.at(step, shape));
      predicted = rollout.next_frames(steps);
    }
    const Tensor& values = predicted[frame % at_once];
    if (!task().steps_in_time()) {
      fields_.write(values, to, frame, history.mask);
    } else if (predictions_.write_in_range(values, to, frame, history.mask)) {
      // The exact limits need the frames on the host, so only a suspect frame is copied there.
      require_within_limits(trained_, history, values, frame + 1);
    }
  }
}

}  // namespace whorl::capi
