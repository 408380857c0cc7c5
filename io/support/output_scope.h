// Extends the guarantees of AtomicFile from the writing of one file to the whole of a command.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

namespace whorl::io {

class OutputLock;

/// Spans one command on the calling thread. Within it, an AtomicFile refuses a target that another job has written
/// since the command began, and is not committed if the files of a Dataset that the command opened have changed.
/// A scope within another has no effect of its own.
class OutputScope {
 public:
  OutputScope();
  ~OutputScope();
  OutputScope(const OutputScope&) = delete;
  OutputScope& operator=(const OutputScope&) = delete;

  /// Locks a path that the command will write later, so that a second writer is refused before it does any work.
  /// Outside a scope it does nothing.
  static void reserve(const std::filesystem::path& target);

  /// Runs work whose outputs depend on only some of the command's inputs. `check` stands in for the checks so far.
  static void with_inputs(std::function<void()> check, const std::function<void()>& work);

  // For AtomicFile and Dataset:

  /// Returns the path's reserved lock, or else takes a new one.
  static std::shared_ptr<OutputLock> lock(const std::filesystem::path& target);
  /// Adds a check that throws if an input has changed.
  static void add_input(std::function<void()> check);
  /// Runs those checks. Among many outputs it skips some turns, so that they take at most a tenth of the time.
  static void check_inputs();

 private:
  struct State;
  static State*& current();

  std::unique_ptr<State> state_;
};

}  // namespace whorl::io
