#include <whorl/core/backend/activity.h>
#include <whorl/core/backend/backend.h>
#include <whorl/core/stream.h>

namespace whorl {

using detail::backend_of;

detail::Activity& detail::activity() {
  thread_local Activity activity;
  return activity;
}

Stream::Stream(Device device) : device_(device), handle_(backend_of(device).create_stream()) {}

void* Stream::native() const {
  backend_of(device_).activate();
  return handle_.get();
}

void Stream::wait(const Event& event) const { backend_of(device_).wait_for_event(native(), event.handle_.get()); }

void Stream::synchronize() const { backend_of(device_).synchronize_stream(native()); }

Event::Event(Device device, bool timed) : device_(device), handle_(backend_of(device).create_event(timed)) {}

void Event::record(const Stream& stream) { backend_of(device_).record_event(handle_.get(), stream.native()); }

void Event::synchronize() const { backend_of(device_).synchronize_event(handle_.get()); }

double Event::seconds_since(const Event& start) const {
  synchronize();
  return backend_of(device_).seconds_between(start.handle_.get(), handle_.get());
}

}  // namespace whorl
