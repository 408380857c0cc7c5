// The C functions, which serialise calls with a lock and turn exceptions into statuses.
#include <whorl/capi/model.h>
#include <whorl/capi/thread_state_guard.h>
#include <whorl/capi/whorl_c.h>
#include <whorl/core/check.h>

#include <cstdio>
#include <mutex>

using namespace whorl;

struct whorl_model {  // NOLINT(readability-identifier-naming): C's name for it
  Device device;
  int threads;
  capi::Model model;
};

namespace {

constexpr int most_threads = 1024;

std::mutex call_mutex;
/// The buffer has a fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 8192> message;

int report(int status, const char* text) noexcept {
  std::snprintf(message.data(), message.size(), "%s", text);
  return status;
}

template <class Work>
int status_of(const Work& work) noexcept {
  try {
    const std::scoped_lock lock(call_mutex);
    work();
    return report(WHORL_OK, "");
  } catch (const InputError& error) {
    return report(WHORL_BAD_INPUT, error.what());
  } catch (const OutOfMemory& error) {
    return report(WHORL_OUT_OF_MEMORY, error.what());
  } catch (const std::bad_alloc&) {
    return report(WHORL_OUT_OF_MEMORY, "Out of memory on the host.");
  } catch (const std::exception& error) {
    return report(WHORL_FAILED, error.what());
  } catch (...) {
    return report(WHORL_FAILED, "Whorl failed for a reason that it does not know.");
  }
}

template <class Handle>
auto& model_of(Handle* handle) {
  require(handle != nullptr, "The model is NULL. Did whorl_load succeed?");
  return handle->model;
}

using Operation = void (capi::Model::*)(const whorl_array*, const whorl_array*);

int apply(whorl_model* handle, Operation operation, const whorl_array* from, const whorl_array* to) {
  return status_of([&] {
    capi::Model& model = model_of(handle);
    const capi::ThreadStateGuard guard(handle->device, handle->threads);
    try {
      (model.*operation)(from, to);
    } catch (const OutOfMemory&) {
      capi::release_idle_memory(handle->device);  // the solver goes on, and may need it
      throw;
    }
  });
}

std::string or_auto(const char* word) { return word != nullptr ? word : "auto"; }

}  // namespace

int whorl_load(const char* run, const char* device, const char* precision, int threads, whorl_model** model) {
  return status_of([&] {
    require(model != nullptr, "whorl_load needs a place to put the model, not NULL.");
    *model = nullptr;
    require(run != nullptr, "whorl_load needs the path of a run, not NULL.");
    require(threads >= 0 && threads <= most_threads, "The threads must be from 0 to {}, not {}.", most_threads,
            threads);
    const Device chosen = capi::device_named(or_auto(device));
    const capi::ThreadStateGuard guard(chosen, threads);
    *model = new whorl_model{chosen, threads, capi::Model(run, chosen, or_auto(precision))};
  });
}

void whorl_free(whorl_model* model) {
  std::unique_ptr<whorl_model> owner(model);
  if (model == nullptr) return;
  const auto earlier = message;  // a caller may clean up first, and then say why
  status_of([&] {
    const Device device = model->device;
    const capi::ThreadStateGuard guard(device, model->threads);
    owner.reset();
    capi::release_idle_memory(device);
  });
  message = earlier;
}

int whorl_describe(const whorl_model* model, const char* key, const char** text) {
  return status_of([&] {
    require(key != nullptr && text != nullptr, "whorl_describe needs a key and a place to put the text, not NULL.");
    *text = model_of(model).describe(key).c_str();
  });
}

int whorl_input_shape(const whorl_model* model, const char* axes, int64_t* shape) {
  return status_of([&] { model_of(model).input_shape(axes, shape); });
}

int whorl_output_shape(const whorl_model* model, const char* input_axes, const int64_t* input_shape,
                       const char* output_axes, int64_t* output_shape) {
  return status_of([&] { model_of(model).output_shape(input_axes, input_shape, output_axes, output_shape); });
}

int whorl_set_stream(whorl_model* model, void* stream) {
  return status_of([&] { model_of(model).set_stream(stream); });
}

int whorl_set_periodic(whorl_model* model, const char* axes) {
  return status_of([&] { model_of(model).set_periodic(or_auto(axes)); });
}

int whorl_set_parameter(whorl_model* model, const char* name, double value) {
  return status_of([&] {
    require(name != nullptr, "whorl_set_parameter needs a name, not NULL.");
    model_of(model).set_parameter(name, value);
  });
}

int whorl_set_inputs(whorl_model* model, const whorl_array* inputs) {
  return status_of([&] {
    capi::Model& own = model_of(model);
    const capi::ThreadStateGuard guard(model->device, model->threads);
    own.set_inputs(inputs);
  });
}

int whorl_encode(whorl_model* model, const whorl_array* fields, const whorl_array* latents) {
  return apply(model, &capi::Model::encode, fields, latents);
}

int whorl_decode(whorl_model* model, const whorl_array* latents, const whorl_array* fields) {
  return apply(model, &capi::Model::decode, latents, fields);
}

int whorl_predict(whorl_model* model, const whorl_array* input, const whorl_array* output) {
  return apply(model, &capi::Model::predict, input, output);
}

const char* whorl_message() { return message.data(); }

int whorl_refuse(const char* why) {
  return status_of([&] { throw InputError(why != nullptr ? why : ""); });
}
