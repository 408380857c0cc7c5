#include <fcntl.h>
#include <unistd.h>
#include <whorl/core/error.h>
#include <whorl/core/standard_streams.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

namespace whorl {

void write_to_standard_error(std::string_view text) noexcept {
  sigset_t from_writing;
  sigemptyset(&from_writing);
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaddset(&from_writing, signal);
  sigset_t earlier;
  pthread_sigmask(SIG_BLOCK, &from_writing, &earlier);
  while (!text.empty()) {
    const ssize_t count = write(STDERR_FILENO, text.data(), text.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) break;
    text.remove_prefix(static_cast<std::size_t>(count));
  }
  // This discards the signal that a failed write has raised.
  if (const timespec no_wait{}; !text.empty()) sigtimedwait(&from_writing, nullptr, &no_wait);
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

void reserve_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) >= 0) continue;
    // A new descriptor gets the lowest free number, which is this one unless another thread was quicker.
    const int opened = open("/dev/null", descriptor == STDERR_FILENO ? O_WRONLY : O_RDONLY);
    if (opened > STDERR_FILENO) close(opened);
  }
}

void guard_standard_streams() {
  reserve_standard_descriptors();
  // Child processes would inherit SIG_IGN, but not a handler.
  struct sigaction do_nothing{};
  do_nothing.sa_handler = [](int /*signal*/) {};
  do_nothing.sa_flags = SA_RESTART;
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaction(signal, &do_nothing, nullptr);

  const auto write_or_drop = [](void* /*cookie*/, const char* bytes, std::size_t count) {
    write_to_standard_error({bytes, count});
    return static_cast<ssize_t>(count);
  };
  if (std::FILE* const stream = fopencookie(nullptr, "w", {.write = write_or_drop})) {
    static_cast<void>(std::setvbuf(stream, nullptr, _IONBF, 0));
    stderr = stream;  // glibc documents the standard streams as variables that a program may set
  }
}

void flush_standard_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw Error("Cannot write to standard output. Is the disk full, or the stream closed?");
}

}  // namespace whorl
