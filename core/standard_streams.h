// Keeps a standard error that is full, closed or a broken pipe from stopping work or damaging a file.
#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

namespace whorl {

/// Writes to standard error, and drops whatever cannot be written. It raises no signal.
void write_to_standard_error(std::string_view text) noexcept;

/// Prints a line to standard error in the same way.
template <class... Args>
void print_message(fmt::format_string<Args...> message, Args&&... args) {
  write_to_standard_error(fmt::format(message, std::forward<Args>(args)...) + '\n');
}

/// Opens /dev/null in place of each standard descriptor that is closed, since the next file that is opened would take
/// its number and receive the messages. Writing to a standard output that was closed still fails.
void reserve_standard_descriptors();

/// For `main` only, since it changes the whole process. From now on no write to `stderr` fails, and a broken pipe or a
/// limit on the size of files makes any other write fail with an error instead of ending the process by a signal.
void guard_standard_streams();

/// Throws an Error unless everything that was printed to standard output has been written.
void flush_standard_output();

}  // namespace whorl
