// What every call from Python into the library needs: the locks, the errors, and text in both directions.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <whorl/workflows/options/usage.h>

#include <functional>
#include <string>

namespace whorl::python {

namespace nb = nanobind;

void bind_commands(nb::module_& module);
void bind_model(nb::module_& module);
void bind_readers(nb::module_& module);

/// Runs `work` without the interpreter's lock, and one call at a time. Ctrl-C ends it at its next report of progress.
void call(const std::function<void()>& work);

/// Throws if the interpreter is waiting to exit.
void check_for_exit();
/// Throws also if a signal's handler in Python has raised an exception, which `call` then passes on.
void check_signals();

/// File names need not be UTF-8, so these escape other bytes as Python's own file names do.
nb::str to_python(std::string_view text);
nb::list to_python(const workflows::Words& words);
std::string from_python(nb::handle text);

/// Takes each option's words by its name. Refuses a name that is no option, and suggests the nearest.
void assign(const nb::dict& options, const workflows::Usage& usage);

/// Returns a row for each option, from which its docstring and its type are made.
nb::list describe(const workflows::Usage& usage);

/// Lists the files in a copy of the process first, since a damaged one can crash the HDF5 library.
void try_files(const workflows::Words& paths);

}  // namespace whorl::python
