// The kernel registry. A kernel is a struct of arguments, and a table with a row for each variant that computes it. A
// variant registers itself from its own file, so a back end is present exactly when it is linked:
//
//   const Register<conv::Forward> direct({.name = "direct", .target = Target::cuda, .run = forward});
//
// An argument struct has:
//   - `name`, such as "conv.forward";
//   - `subject()`, the operand that decides the device and the type. If the subject is empty, no variant runs;
//   - `operands()`, a tuple of references to all its views. List an operand twice if it is updated in place;
//   - `total()`, if the kernel sums over samples: the output to zero when there are no samples;
//   - `constants()`, if it takes numbers from the host: a captured step checks that they have not changed;
//   - `settings()`, if the tuner should time its variants, and `flops()`, if it multiplies matrices.
#pragma once

#include <whorl/core/stream.h>
#include <whorl/core/view.h>
#include <whorl/kernels/signature.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace whorl::kernels {

/// `reference` is plain loops on float64 tensors in host memory. `cpu` takes float32. `cuda` takes float32 and
/// bfloat16.
enum class Target : std::uint8_t { reference, cpu, cuda };

/// The stream and scratch memory for one call. A variant only enqueues work: it must not allocate device memory or
/// wait.
struct Context {
  const Stream& stream;
  void* scratch;  ///< As many bytes as the variant asked for, aligned to 64 bytes.
};

enum class Role : std::uint8_t {  // Internal.
  ordinary,
  baseline,   ///< The simplest variant, against which the tuner checks the others.
  composite,  ///< A baseline that only runs other kernels, and may allocate temporaries from the pool.
};

template <class Args>
struct Variant {
  std::string_view name;
  Target target = Target::cpu;
  void (*run)(const Args&, const Context&) = nullptr;
  std::size_t (*scratch_bytes)(const Args&) = nullptr;  ///< Null if the variant needs no scratch memory.
  bool (*supports)(const Args&) = nullptr;              ///< Null if the variant supports every call.
  int preference = 0;  ///< Without a choice by the tuner, the variant with the highest preference runs.
  /// Optional. For a call where this returns false, the variant runs only if it is chosen by name.
  bool (*pays)(const Args&) = nullptr;
  Role role = Role::ordinary;
};

/// Internal. The variants of one kernel, with the type of their arguments erased.
class Table {
 public:
  struct Row {
    Row(std::string_view name, Target target, int preference) : name(name), target(target), preference(preference) {}

    std::string_view name;
    Target target;
    int preference;
    Role role = Role::ordinary;
    std::function<void(const void*, const Context&)> run;
    std::function<std::size_t(const void*)> scratch_bytes;
    std::function<bool(const void*)> supports;
    std::function<bool(const void*)> pays;
    std::atomic<Index> calls = 0;
  };

  static Table& named(std::string_view name);
  static std::vector<Table*> all();

  explicit Table(std::string_view name) : name_(name) {}

  const std::string& name() const { return name_; }
  const std::deque<Row>& rows() const { return rows_; }
  Row& add(std::string_view name, Target target, int preference) {
    return rows_.emplace_back(name, target, preference);
  }

  /// Makes the named variant run wherever it supports a call. An empty name restores the default choice. `otherwise`
  /// names the variant for a device that has no variant of the first name.
  void prefer(std::string_view variant, std::string_view otherwise = {}) {
    preferred_ = variant;
    second_best_ = otherwise;
  }

  /// Chooses a variant, allocates its scratch memory, and runs it on the device's stream.
  void run(const Call& call);
  void run(Row& row, const Call& call) const;

  /// Returns the variants that support the call.
  std::vector<Row*> candidates(const Call& call);

  /// Returns the variant that `run` would use.
  Row& choose(const Call& call);

  /// Runs `work`, and calls `see` for each kernel call that the calling thread makes meanwhile, even in a dry run.
  using Watcher = std::function<void(Table&, const Call&)>;
  static void watch(const Watcher& see, const std::function<void()>& work);

 private:
  std::string name_;
  std::deque<Row> rows_;
  std::string preferred_;
  std::string second_best_;
};

/// Adds a variant to its kernel's table. Define a Register as a constant at namespace scope.
template <class Args>
struct Register {
  explicit Register(const Variant<Args>& variant) noexcept {
    Table::Row& row = Table::named(Args::name).add(variant.name, variant.target, variant.preference);
    row.role = variant.role;
    row.run = [run = variant.run](const void* args, const Context& context) { run(cast(args), context); };
    row.scratch_bytes = [bytes = variant.scratch_bytes](const void* args) { return bytes ? bytes(cast(args)) : 0; };
    row.supports = [supports = variant.supports](const void* args) { return !supports || supports(cast(args)); };
    if (variant.pays) row.pays = [pays = variant.pays](const void* args) { return pays(cast(args)); };
  }

 private:
  static const Args& cast(const void* args) { return *static_cast<const Args*>(args); }
};

/// Returns the description of a kernel's float64 reference variant.
template <class Args>
constexpr Variant<Args> reference(void (*run)(const Args&, const Context&)) noexcept {
  return {.name = "reference", .target = Target::reference, .run = run};
}

/// Prefers a variant for the kernel named `op`, or for all kernels named "`op`.something". A choice for "conv" also
/// applies to the fused convolutions. Throws if the op or the variant does not exist.
void prefer(const std::string& op, const std::string& variant);

/// Internal. Zeroes a sum that has no terms.
void write_empty_total(const Output& total);

/// Runs a kernel on the device of its operands.
template <class Args>
void run(const Args& args) {
  static Table& table = Table::named(Args::name);
  if (args.subject().size() > 0) {
    table.run({.args = &args, .subject = args.subject(), .signature = signature_of<Args>()});
  } else if constexpr (requires { args.total(); }) {
    write_empty_total(args.total());
  }
}

}  // namespace whorl::kernels
