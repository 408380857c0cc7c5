// Each kernel is a struct of arguments and a table of variants that compute it. A variant enters
// the table from its own file, so a back end is present exactly when it is linked:
//
//   const Register<conv::Forward> direct({.name = "direct", .target = Target::cuda, .run = forward});
//
// An argument struct has
//   - `name`, as in "conv.forward";
//   - `subject()`, the operand that decides the device and type. If it is empty, no variant runs;
//   - `operands()`, a tuple of references to all its views. One that is updated in place stands twice;
//   - `total()`, if it sums over samples: the output, which is zeroed when there are none;
//   - `settings()`, if its variants are to be timed against each other, and `flops()` if it multiplies matrices.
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

/// `reference` is plain loops on float64 tensors in host memory. `cpu` takes float32, and `cuda` bfloat16 too.
enum class Target : std::uint8_t { reference, cpu, cuda };

/// What a variant is lent for one call. It only enqueues: it neither allocates device memory nor waits.
struct Context {
  const Stream& stream;
  void* scratch;  ///< As many bytes as the variant asked for, aligned to 64 bytes.
};

enum class Role : std::uint8_t {  // For Whorl's own use.
  ordinary,
  baseline,   ///< The simplest variant, against which the tuner checks the others.
  composite,  ///< A baseline variant that only runs other kernels, and may take temporaries from the pool.
};

template <class Args>
struct Variant {
  std::string_view name;
  Target target = Target::cpu;
  void (*run)(const Args&, const Context&) = nullptr;
  std::size_t (*scratch_bytes)(const Args&) = nullptr;  ///< Null for none.
  bool (*supports)(const Args&) = nullptr;              ///< Null for every shape.
  int preference = 0;                                   ///< Unless the tuner knows better, the highest runs.
  bool (*pays)(const Args&) = nullptr;                  ///< Where it does not, it runs only if asked for by name.
  Role role = Role::ordinary;
};

/// For Whorl's own use: the variants of one kernel, with the type of their arguments erased.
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

  /// Runs the variant of this name wherever it supports a call. An empty name restores the usual choice.
  /// `otherwise` runs on a device that has no variant of that name.
  void prefer(std::string_view variant, std::string_view otherwise = {}) {
    preferred_ = variant;
    second_best_ = otherwise;
  }

  /// Chooses a variant, lends it scratch memory and runs it on the device's stream.
  void run(const Call& call);
  void run(Row& row, const Call& call) const;

  /// All that support the call.
  std::vector<Row*> candidates(const Call& call);

  /// The one that would run.
  Row& choose(const Call& call);

  /// Shows `see` each call that this thread makes during `work`, dry-run ones too.
  using Watcher = std::function<void(Table&, const Call&)>;
  static void watch(const Watcher& see, const std::function<void()>& work);

 private:
  std::string name_;
  std::deque<Row> rows_;
  std::string preferred_;
  std::string second_best_;
};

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

/// The row for a kernel's reference.
template <class Args>
constexpr Variant<Args> reference(void (*run)(const Args&, const Context&)) noexcept {
  return {.name = "reference", .target = Target::reference, .run = run};
}

/// Prefers a variant in each table whose name is `op` or starts with it and a dot, and sees to it that fused
/// convolutions follow a choice for conv. Refuses names that do not exist.
void prefer(const std::string& op, const std::string& variant);

/// For Whorl's own use: zeroes a sum that has no terms.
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
