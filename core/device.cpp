#include <whorl/core/backend/backend.h>
#include <whorl/core/check.h>
#include <whorl/core/device.h>
#include <whorl/core/memory/pool.h>
#include <whorl/core/stream.h>

#include <map>
#include <mutex>

namespace whorl {
namespace {

/// Returns the device's instance of `T`, made on first use. Instances are never destroyed: static tensors may outlive
/// them, and the CUDA runtime may be gone by the time that destructors run.
template <class T, class Make>
T& per_device(Device device, const Make& make) {
  static auto* const instances = new std::map<int, std::unique_ptr<T>>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  auto& instance = (*instances)[device.is_cuda() ? device.index() : -1];
  if (!instance) instance = make();
  return *instance;
}

}  // namespace

const GpuSurvey& find_gpus() {
  static const GpuSurvey survey = detail::survey_gpus();
  return survey;
}

Device Device::cuda(int index) {
  const GpuSurvey& survey = find_gpus();
  require(!survey.gpus.empty(), "No CUDA GPU can be used: {}. Use {} cpu.", survey.why_none, "device"_option);
  require(index >= 0 && index < std::ssize(survey.gpus), "There is no GPU {}: this process sees {}.", index,
          survey.gpus.size());
  Device device;
  device.kind_ = DeviceKind::cuda;
  device.index_ = index;
  return device;
}

const Stream& Device::stream() const {
  return per_device<Stream>(*this, [&] { return std::make_unique<Stream>(*this); });
}

std::string to_string(Device device) { return device.is_cuda() ? fmt::format("cuda:{}", device.index()) : "cpu"; }

Pool& Pool::of(Device device) {
  return per_device<Pool>(device, [&] { return std::make_unique<Pool>(device); });
}

detail::Backend& detail::backend_of(Device device) {
  return per_device<Backend>(device,
                             [&] { return device.is_cuda() ? make_cuda_backend(device.index()) : make_cpu_backend(); });
}

}  // namespace whorl
