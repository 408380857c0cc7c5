// The C++ object behind a whorl_model. It throws errors, which whorl_c.cpp turns into statuses.
#pragma once

#include <whorl/capi/given_conditions.h>
#include <whorl/nn/infer/tiled_model.h>

#include <map>
#include <vector>

namespace whorl::capi {

class Model {
 public:
  Model(const std::string& run, Device device, const std::string& precision);
  // The tiled models refer to `trained_`.
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const nn::TrainedModel& trained() const { return trained_; }
  const std::string& describe(const std::string& key) const;
  void input_shape(const char* axes, std::int64_t* shape) const;
  void output_shape(const char* input_axes, const std::int64_t* input_shape, const char* output_axes,
                    std::int64_t* output_shape) const;

  void set_stream(void* stream) { stream_ = stream; }
  void set_periodic(const std::string& letters);
  /// Sets the periodic axes from these fields' values, as the commands find them.
  void find_periodic(const whorl_array* fields);
  void set_parameter(const std::string& name, double value) { conditions_.set_parameter(name, value); }
  void set_inputs(const whorl_array* inputs);

  void encode(const whorl_array* fields, const whorl_array* latents);
  void decode(const whorl_array* latents, const whorl_array* fields);
  void predict(const whorl_array* input, const whorl_array* output);

 private:
  const nn::Architecture& architecture() const { return trained_.network->architecture(); }
  const io::TaskSpec& task() const { return architecture().task; }
  /// Returns the network, or refuses a model that has no latent.
  nn::Autoencoder& autoencoder() const;
  std::string output_space() const { return task().has_numeric_targets() ? "" : space_; }

  /// Returns the sizes that an input needs, with 0 where any size will do.
  Sizes input_sizes() const;
  /// Returns the sizes of the output for this input. Refuses an input that the model cannot take.
  Sizes output_sizes(const Axes& axes, const Sizes& input) const;

  void declare_periodic(const std::optional<io::AxisSet>& axes);
  /// Returns the axes along which fields of this size repeat. Their values count too, if `input` holds any.
  io::AxisSet periodic_axes(const Extent& size, const Tensor& input = {}) const;
  /// Refuses fields whose values show that `encode` would give them another latent than their size promised.
  void require_expected_latent(const Extent& size, const io::AxisSet& periodic) const;

  /// Returns the model for an operation on fields of this shape. It is kept for later calls, with the axes that
  /// `periodic` returned the first time, so that a solver's steps are all treated alike.
  const nn::TiledModel& tiled(nn::Operation operation, const Shape& fields,
                              const std::function<io::AxisSet()>& periodic);

  /// Waits for the caller's stream, and limits the memory kept for old shapes. Call it before touching any array.
  void prepare(const Shape& fields);

  Device device_;
  nn::TrainedModel trained_;
  std::string space_;  // the letters of its space axes
  std::map<std::string, std::string> description_;
  Converter fields_;
  Converter predictions_;
  Converter latents_;
  Converter targets_;
  GivenConditions conditions_;
  void* stream_ = nullptr;
  std::optional<io::AxisSet> declared_periodic_;
  std::vector<Shape> recent_shapes_;
  std::vector<nn::TiledModel> recent_models_;
};

/// Parses the `device` argument of `whorl_load`.
Device device_named(const std::string& name);

/// Frees the cached memory of this device's pool and of the host's.
void release_idle_memory(Device device);

}  // namespace whorl::capi
