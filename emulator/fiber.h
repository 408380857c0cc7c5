// Fibers (stackful coroutines), on which the threads of a CUDA block wait at barriers.
#pragma once

#include <boost/context/fiber.hpp>

#include <cstddef>

namespace whorl::emulator {

/// Runs a function that never returns on a stack of its own. AddressSanitizer is told of each switch of stacks.
class Fiber {
 public:
  explicit Fiber(void (*function)(Fiber&));
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber() = delete;  // destroying a fiber would have to unwind its function

  /// Runs the function until it suspends.
  void resume();
  void suspend();

 private:
  struct Stack {
    const void* bottom = nullptr;
    std::size_t bytes = 0;
  };
  static void* leave_for(const Stack& destination);
  static Stack arrive(void* saved_frames);

  Stack stack_;
  Stack caller_stack_;
  boost::context::fiber self_;
  boost::context::fiber caller_;
};

}  // namespace whorl::emulator
