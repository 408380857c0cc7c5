// A signal runs no destructor, so the hidden names of AtomicFiles are noted where its handler can find them.
#pragma once

namespace whorl::io::detail {

/// From now on SIGHUP, SIGINT and SIGTERM remove the noted files, and then end the process as they would have. A signal
/// that is ignored or handled already stays so.
void remove_unfinished_files_on_signals();

/// The text must last until it is forgotten. Of very many at once, the latest are not noted.
void note_unfinished_file(const char* path);
void forget_unfinished_file(const char* path);

}  // namespace whorl::io::detail
