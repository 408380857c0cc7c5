#include <whorl/emulator/fiber.h>
#include <whorl/emulator/sanitizer.h>

#include <boost/context/protected_fixedsize_stack.hpp>
#include <utility>

namespace whorl::emulator {

namespace context = boost::context;

Fiber::Fiber(void (*function)(Fiber&)) {
  constexpr std::size_t stack_bytes = std::size_t{256} << 10;  // room for a sanitizer's report
  context::protected_fixedsize_stack allocator(stack_bytes);
  const context::stack_context stack = allocator.allocate();
  stack_ = {.bottom = static_cast<char*>(stack.sp) - stack.size, .bytes = stack.size};
  self_ = context::fiber(std::allocator_arg, context::preallocated(stack.sp, stack.size, stack), allocator,
                         [this, function](context::fiber&& caller) {
                           caller_stack_ = arrive(nullptr);
                           caller_ = std::move(caller);
                           function(*this);
                           return std::move(caller_);
                         });
}

void Fiber::resume() {
  void* frames = leave_for(stack_);
  self_ = std::move(self_).resume();
  arrive(frames);
}

void Fiber::suspend() {
  void* frames = leave_for(caller_stack_);
  caller_ = std::move(caller_).resume();
  caller_stack_ = arrive(frames);  // the next caller may be another host thread
}

void* Fiber::leave_for([[maybe_unused]] const Stack& destination) {
  void* frames = nullptr;
#ifdef WHORL_ADDRESS_SANITIZER
  __sanitizer_start_switch_fiber(&frames, destination.bottom, destination.bytes);
#endif
  return frames;
}

Fiber::Stack Fiber::arrive([[maybe_unused]] void* saved_frames) {
  Stack origin;
#ifdef WHORL_ADDRESS_SANITIZER
  __sanitizer_finish_switch_fiber(saved_frames, &origin.bottom, &origin.bytes);
#endif
  return origin;
}

}  // namespace whorl::emulator
