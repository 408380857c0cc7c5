// A trained model on arrays in memory, through the model behind the C interface.
#include <whorl/capi/model.h>
#include <whorl/capi/thread_state_guard.h>
#include <whorl/core/check.h>
#include <whorl/python/call.h>
#include <whorl/workflows/archive/latent_sink.h>
#include <whorl/workflows/runs/conditioned_run.h>

namespace whorl::python {
namespace {

using AnyArray = nb::ndarray<nb::ro>;
using Operation = void (capi::Model::*)(const whorl_array*, const whorl_array*);

/// `axes` must outlive the result.
whorl_array view_of(const AnyArray& array, const std::string& axes) {
  require(array.ndim() == axes.size() && axes.size() <= WHORL_MAX_AXES, "The array has {} axes, but needs the axes {}.",
          array.ndim(), axes);
  require(array.dtype() == nb::dtype<float>() || array.dtype() == nb::dtype<double>(),
          "An array on a GPU must hold float32 or float64.");
  // The library writes only to the arrays that the package has made for its results.
  whorl_array view{.data = const_cast<void*>(array.data()),  // NOLINT(cppcoreguidelines-pro-type-const-cast)
                   .type = static_cast<int>(array.itemsize()),
                   .axes = axes.c_str()};
  std::copy_n(array.shape_ptr(), array.ndim(), view.shape);
  std::copy_n(array.stride_ptr(), array.ndim(), view.strides);
  return view;
}

/// Returns some of the samples, which are the first axis.
whorl_array samples_of(whorl_array array, Range samples) {
  array.data = static_cast<std::byte*>(array.data) + samples.first * array.strides[0] * array.type;
  array.shape[0] = samples.count;
  return array;
}

class Model {
 public:
  Model(const nb::str& run, const std::string& device, const std::string& precision, int threads) : threads_(threads) {
    require(threads >= 0 && threads <= 1024, "{} must be from 1 to 1024, not {}.", "threads"_option, threads);
    const std::string path = from_python(run);
    call([&] {
      device_ = capi::device_named(device);
      const capi::ThreadStateGuard guard(device_, threads_);
      model_ = std::make_unique<capi::Model>(path, device_, precision);
    });
  }

  capi::Model& model() { return *model_; }

  void run(const std::function<void()>& work) const {
    call([&] {
      const capi::ThreadStateGuard guard(device_, threads_);
      work();
    });
  }

  /// Takes a few samples at a time, so that the memory does not grow with their number.
  void apply(Operation operation, const AnyArray& input, const std::string& input_axes, const AnyArray& output,
             const std::string& output_axes, bool in_batches) {
    const whorl_array from = view_of(input, input_axes);
    const whorl_array to = view_of(output, output_axes);
    const Index samples = from.shape[0];
    const auto values = static_cast<Index>(std::max<std::size_t>({input.size(), output.size(), 1}));
    const Index batch = std::max<Index>(in_batches ? samples * (Index{1} << 22) / values : samples, 1);
    run([&] {
      for (Index first = 0; first < samples; first += batch) {
        const Range part{.first = first, .count = std::min(batch, samples - first)};
        const auto [some_input, some_output] = std::pair(samples_of(from, part), samples_of(to, part));
        (model().*operation)(&some_input, &some_output);
        check_signals();
      }
    });
  }

  /// Returns an array on the model's GPU.
  nb::ndarray<nb::array_api> empty(const std::vector<std::size_t>& shape, bool is_double) const {
    require(device_.is_cuda(), "The array is on a GPU, but the model is on the CPU. Load it with device=\"cuda\".");
    Index size = 1;
    for (const std::size_t length : shape) size *= static_cast<Index>(length);
    auto tensor = std::make_unique<Tensor>();
    run([&] { *tensor = Tensor::empty({.c = size}, device_, is_double ? DType::float64 : DType::float32); });
    void* const data = is_double ? static_cast<void*>(tensor->data<double>()) : tensor->data();
    const nb::capsule owner(tensor.release(), [](void* own) noexcept { delete static_cast<Tensor*>(own); });
    return {data,
            shape.size(),
            shape.data(),
            owner,
            nullptr,
            is_double ? nb::dtype<double>() : nb::dtype<float>(),
            nb::device::cuda::value,
            device_.index()};
  }

 private:
  int threads_;
  Device device_;
  std::unique_ptr<capi::Model> model_;
};

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Model> type(module, "Model");
  type.def(nb::init<const nb::str&, const std::string&, const std::string&, int>())
      .def("describe", [](Model& own, const std::string& key) { return to_python(own.model().describe(key)); })
      .def("needs_float64",
           [](Model& own) {
             const nn::TrainedModel& trained = own.model().trained();
             const io::TaskSpec task = trained.task();
             return workflows::needs_float64(task.has_numeric_targets() ? task.target_normalization
                                                                        : trained.normalization);
           })
      .def("output_shape",
           [](Model& own, const std::string& input_axes, const std::vector<Index>& input, const std::string& axes) {
             require(input.size() == input_axes.size(), "The shape must have the axes {}.", input_axes);
             std::vector<Index> shape(axes.size());
             own.run([&] { own.model().output_shape(input_axes.c_str(), input.data(), axes.c_str(), shape.data()); });
             return shape;
           })
      .def("set_periodic",
           [](Model& own, const std::string& letters) { own.run([&] { own.model().set_periodic(letters); }); })
      .def("find_periodic",
           [](Model& own, const AnyArray& fields, const std::string& axes) {
             const whorl_array array = view_of(fields, axes);
             own.run([&] { own.model().find_periodic(&array); });
           })
      .def("set_parameter",
           [](Model& own, const nb::str& keyword, double value) {
             const std::string name = from_python(keyword);
             own.run([&] { own.model().set_parameter(name, value); });
             const io::TaskSpec task = own.model().trained().task();
             const auto& all = task.conditioning.parameters;
             return to_python(workflows::beyond_training(*std::ranges::find(all, name, &io::Parameter::name), {value}));
           })
      .def("set_inputs",
           [](Model& own, const AnyArray& inputs, const std::string& axes) {
             const whorl_array array = view_of(inputs, axes);
             own.run([&] { own.model().set_inputs(&array); });
           })
      .def("empty", &Model::empty);
  for (const auto& [name, operation] : {std::pair<const char*, Operation>{"encode", &capi::Model::encode},
                                        {"decode", &capi::Model::decode},
                                        {"predict", &capi::Model::predict}}) {
    type.def(name, [operation](Model& own, const AnyArray& input, const std::string& input_axes, const AnyArray& output,
                               const std::string& output_axes) {
      own.apply(operation, input, input_axes, output, output_axes, own.model().describe("inputs").empty());
    });
  }
  module.def("shape_of", [](const AnyArray& array) {
    return std::vector<Index>(array.shape_ptr(), array.shape_ptr() + array.ndim());
  });
}

}  // namespace whorl::python
