// Removes unfinished AtomicFiles when a signal ends the process, which runs no destructors.
#pragma once

namespace whorl::io::detail {

/// From now on SIGHUP, SIGINT and SIGTERM remove the noted files, and then end the process as they would have. A signal
/// that is ignored or handled already stays so.
void remove_unfinished_files_on_signals();

/// Notes a file for the signal handler. `path` must stay valid until it is passed to `forget_unfinished_file`. The
/// table has a fixed size, and files beyond that are not noted.
void note_unfinished_file(const char* path);
void forget_unfinished_file(const char* path);

}  // namespace whorl::io::detail
