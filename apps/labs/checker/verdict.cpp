// A report is a series of records: a word, a space, a text and a zero byte. grading/checks.py reads it.
#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <unistd.h>
#include <whorl/apps/labs/checker/verdict.h>

#include <array>
#include <charconv>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <map>
#include <mutex>
#include <span>

namespace whorl::labs {
namespace {

int report_file = -1;
const char* submission_path = "";

std::map<std::string, void (*)()>& checks() {
  static std::map<std::string, void (*)()> all;
  return all;
}

void append(std::string_view bytes) {
  if (write(report_file, bytes.data(), bytes.size()) < 0) std::_Exit(1);
}

void record(std::string_view kind, std::string_view text) { append(fmt::format("{} {}", kind, text) + '\0'); }

[[noreturn]] void conclude(std::string_view verdict, std::string_view text) {
  static std::mutex first_only;
  first_only.lock();
  record(verdict, text);
  static_cast<void>(std::fflush(stdout));
  std::_Exit(0);
}

/// "{at 11f2 13a0}", for those addresses that are the submission's. It allocates nothing, as the heap may be broken.
class Mark {
 public:
  explicit Mark(std::span<const void* const> addresses) {
    add("{at");
    for (const void* address : addresses) {
      Dl_info module{};
      if (dladdr(address, &module) == 0 || module.dli_fname != std::string_view(submission_path)) continue;
      const auto offset = static_cast<const char*>(address) - static_cast<const char*>(module.dli_fbase);
      add(" ");
      end_ = std::to_chars(end_, end_ + 16, offset, 16).ptr;
    }
    add("}");
  }
  Mark(const Mark&) = delete;
  Mark& operator=(const Mark&) = delete;

  static Mark of_stack() {
    std::array<void*, depth> stack{};
    return Mark(std::span(stack).first(backtrace(stack.data(), depth)));
  }

  std::string_view text() const { return {text_.data(), end_}; }

 private:
  static constexpr int depth = 32;

  void add(std::string_view more) { end_ += more.copy(end_, more.size()); }

  std::array<char, 17 * depth + 4> text_{};
  char* end_ = text_.data();
};

void on_signal(int signal) {
  append("stopped ");
  append(Mark::of_stack().text());
  constexpr char end = '\0';
  append({&end, 1});
  static_cast<void>(raise(signal));
}

void report_where_it_stops() {
  Mark::of_stack();  // the first call loads a library, which a handler must not
  static std::array<char, 1 << 17> spare_stack;
  const stack_t stack{.ss_sp = spare_stack.data(), .ss_size = spare_stack.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_ONSTACK | SA_RESETHAND;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGXCPU}) sigaction(signal, &action, nullptr);
}

void load(const char* path) {
  if (dlopen(path, RTLD_NOW | RTLD_GLOBAL) != nullptr) return;
  const std::string error = dlerror();  // NOLINT(concurrency-mt-unsafe): there is one thread
  constexpr std::string_view undefined = "undefined symbol: ";
  const std::size_t found = error.find(undefined);
  if (found == std::string::npos) reject(error);
  const std::string symbol = error.substr(found + undefined.size());
  const char* name = abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr);
  reject(fmt::format("Your file must define {}, as the starter does.", name != nullptr ? name : symbol));
}

}  // namespace

Check::Check(std::string_view name, void (*run)()) { checks().emplace(name, run); }

void begin_case(const std::string& description) { record("case", description); }

void note(const std::string& text) { record("note", text); }

void report_figure(std::string_view name, double value) { record("figure", fmt::format("{} {}", name, value)); }

void reject(const std::string& why) { conclude("failed", why); }

bool is_close(double actual, double expected, double tolerance) {
  return std::abs(actual - expected) <= tolerance * std::abs(expected);
}

std::string line_of(const void* address) { return std::string(Mark({&address, 1}).text()); }

std::string current_line() { return std::string(Mark::of_stack().text()); }

bool is_in_submission(const void* address) { return line_of(address) != "{at}"; }

void run_check(const char* report, const char* submission, const char* grader, const std::string& name) {
  report_file = open(report, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  submission_path = submission;
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ));  // a crash must not lose the student's printf
  report_where_it_stops();
  try {
    load(submission);
    load(grader);
    expect(checks().contains(name), "This lab has no check '{}'.", name);
    checks().at(name)();
  } catch (const std::bad_alloc&) {
    conclude("exhausted", "");
  } catch (const std::exception& error) {
    reject(fmt::format("It threw an exception: {}", error.what()));
  }
  conclude("passed", "");
}

}  // namespace whorl::labs
