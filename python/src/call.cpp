#include <whorl/capi/thread_state_guard.h>
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/select/listings.h>
#include <whorl/io/support/trial_read.h>
#include <whorl/nn/train/pause.h>
#include <whorl/python/call.h>
#include <whorl/workflows/support/timing.h>

#include <atomic>
#include <utility>

namespace whorl::python {
namespace {

/// One of Python's own locks, so that a wait for it can be interrupted, and a fork can take it.
nb::handle library_lock;
thread_local bool is_in_call = false;
std::atomic<bool> is_exiting = false;
/// What a signal's handler has raised during this thread's call.
thread_local std::exception_ptr raised;

PyObject* input_error = nullptr;

std::string as_keyword(std::string_view name) {
  std::string keyword(name);
  std::ranges::replace(keyword, '-', '_');
  return '`' + keyword + '`';
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  const auto set = [](PyObject* type, const Error& error) { PyErr_SetObject(type, to_python(error.what()).ptr()); };
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    set(input_error, error);
  } catch (const OutOfMemory& error) {
    set(PyExc_MemoryError, error);
  } catch (const Error& error) {
    set(PyExc_RuntimeError, error);
  }
}

}  // namespace

void call(const std::function<void()>& work) {
  if (is_in_call) fail("Whorl cannot be called from a signal's handler while it is at work.");
  library_lock.attr("acquire")();
  is_in_call = true;
  std::exception_ptr thrown;
  try {
    const nb::gil_scoped_release released;
    const capi::ThreadStateGuard guard(Device::cpu(), 0);
    const WorkListener listener([](const WorkDone& done) {
      if (!done.has_ended) check_signals();
    });
    work();
  } catch (const std::exception&) {
    thrown = std::current_exception();
  }
  is_in_call = false;
  library_lock.attr("release")();
  if (raised) thrown = std::exchange(raised, nullptr);
  if (thrown) std::rethrow_exception(thrown);
}

void check_for_exit() {
  if (is_exiting) fail("The interpreter is exiting.");
}

void check_signals() {
  check_for_exit();
  // Taking the interpreter's lock can mean a wait of milliseconds.
  thread_local workflows::Stopwatch since_last;
  if (!raised && since_last.seconds() > 0.05) {
    since_last = {};
    const nb::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) raised = std::make_exception_ptr(nb::python_error());
  }
  if (raised) fail("It was interrupted.");
}

nb::str to_python(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is passed too
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

nb::list to_python(const workflows::Words& words) {
  nb::list texts;
  for (const std::string& word : words) texts.append(to_python(word));
  return texts;
}

std::string from_python(nb::handle text) {
  const auto bytes = nb::cast<nb::bytes>(text.attr("encode")("utf-8", "surrogateescape"));
  std::string word(bytes.c_str(), bytes.size());
  require(word.find('\0') == std::string::npos, "No name or option can hold a null character.");
  return word;
}

void assign(const nb::dict& options, const workflows::Usage& usage) {
  std::map<std::string, const workflows::Option*> by_name;
  workflows::Words known;
  for (const workflows::Option* option : usage.options()) by_name[known.emplace_back(option->name)] = option;
  workflows::Given given;
  for (const auto [keyword, words] : options) {
    std::string name = from_python(keyword);
    std::ranges::replace(name, '_', '-');
    require(by_name.contains(name), "There is no option {}. The nearest is {}.", OptionName{name},
            OptionName{workflows::nearest(name, known)});
    for (const nb::handle word : words) given[name].push_back(from_python(word));
    require(!given[name].empty(), "{} cannot be empty.", OptionName{name});
    require(given[name].size() == 1 || by_name[name]->takes == workflows::Option::Takes::words,
            "{} takes one value, not a list.", OptionName{name});
  }
  workflows::assign(given, usage);
}

nb::list describe(const workflows::Usage& usage) {
  using workflows::Option;
  nb::list rows;
  for (const Option* option : usage.options()) {
    rows.append(nb::make_tuple(option->name, option->placeholder, option->help, option->takes == Option::Takes::nothing,
                               option->takes == Option::Takes::words, option->is_whole, option->check != nullptr));
  }
  return rows;
}

void try_files(const workflows::Words& paths) {
  if (!paths.empty()) io::detail::read_in_a_copy([&] { io::detail::list_files(io::detail::find_files(paths)); });
}

}  // namespace whorl::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's signature
NB_MODULE(_core, module) {
  using namespace whorl::python;
  library_lock = nb::module_::import_("threading").attr("RLock")().release();
  module.attr("lock") = library_lock;
  module.def("end_other_calls", [] {
    // A daemon thread that came back from a call to an interpreter that has ended would abort the process.
    is_exiting = true;
    library_lock.attr("acquire")();
    is_exiting = false;
  });
  whorl::set_option_spelling(as_keyword);
  whorl::nn::detail::never_end_on_interrupts();
  nb::set_leak_warnings(false);  // A notebook keeps its objects to the end.

  input_error = PyErr_NewExceptionWithDoc("whorl.InputError", "An option, file or array that cannot be used.",
                                          PyExc_ValueError, nullptr);
  module.attr("InputError") = nb::handle(input_error);
  nb::register_exception_translator(translate);
  module.attr("version") = WHORL_VERSION;
  bind_commands(module);
  bind_model(module);
  bind_readers(module);
}
