#include <fmt/ranges.h>
#include <whorl/capi/gpu.h>
#include <whorl/capi/model.h>
#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/core/memory/pool.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/nn/infer/rollout.h>
#include <whorl/nn/modules/stored_variable.h>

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
  nn::check_format_version(file, path);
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
      description_{{"task", task().name()},
                   {"axes", space_},
                   {"channels", fmt::format("{}", fmt::join(trained_.channels, ","))},
                   {"targets", fmt::format("{}", fmt::join(task().targets, ","))},
                   {"stride", std::to_string(task().stride)},
                   {"device", to_string(device)},
                   {"precision", name_of(trained_.network->precision())}},
      fields_(trained_.normalization, architecture().channels, device),
      latents_({}, architecture().latent_channels, device),
      targets_(task().target_normalization, std::ssize(task().targets), device) {}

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
  return {.frame = task().target_is_input() ? autoencoder().architecture().latent_shape(input.frame)
                                            : task().target_shape(input.frame)};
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
  }
  recent_shapes_.push_back(fields);
}

void Model::encode(const whorl_array* fields, const whorl_array* latents) {
  nn::Autoencoder& network = autoencoder();
  const Array from("field", fields, space_);
  const Array to("latent", latents, space_);
  to.axes.require_shape(to.sizes, output_sizes(from.axes, from.sizes));
  if (from.sizes.frame.n == 0) return;

  prepare(from.sizes.frame);
  const NoGradient no_gradient;
  latents_.write(network.encode(fields_.read(from, trained_.reading.mask_invalid).values), to);
}

void Model::decode(const whorl_array* latents, const whorl_array* fields) {
  nn::Autoencoder& network = autoencoder();
  const Array from("latent", latents, space_);
  const Array to("field", fields, space_);
  from.axes.require_shape(from.sizes, output_sizes(to.axes, to.sizes));
  if (from.sizes.frame.n == 0) return;

  prepare(to.sizes.frame);
  const NoGradient no_gradient;
  fields_.write(network.decode(latents_.read(from).values, to.sizes.frame.space()), to);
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
  const auto [history, mask] = fields_.read(from, trained_.reading.mask_invalid);
  nn::Rollout rollout(*trained_.network, history);
  rollout.set_mask(mask);
  if (task().has_numeric_targets()) {
    targets_.write(rollout.next(), to);
  } else {
    for (Index frame = 0; frame < to.sizes.frames; ++frame) fields_.write(rollout.next(), to, frame, mask);
  }
}

}  // namespace whorl::capi
