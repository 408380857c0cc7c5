#include <whorl/io/support/known_contents.h>
#include <whorl/io/support/output_lock.h>
#include <whorl/io/support/output_scope.h>

#include <map>
#include <set>
#include <utility>
#include <vector>

namespace whorl::io {

struct OutputScope::State {
  using Clock = std::chrono::steady_clock;

  Clock::time_point start = Clock::now();
  std::map<std::filesystem::path, std::shared_ptr<OutputLock>> reserved;
  std::set<std::filesystem::path> own;  ///< The paths that this command may have written itself.
  std::vector<std::function<void()>> input_checks;
  Clock::time_point next_check = start;
  detail::KnownContents contents;
};

OutputScope::State*& OutputScope::current() {
  thread_local State* state = nullptr;
  return state;
}

OutputScope::OutputScope() {
  if (current() != nullptr) return;
  state_ = std::make_unique<State>();
  current() = state_.get();
}

OutputScope::~OutputScope() {
  if (state_) current() = nullptr;
}

void OutputScope::reserve(const std::filesystem::path& target) {
  constexpr std::size_t most_reserved = 64;  // each takes a descriptor, and the others are locked as they are written
  State* const scope = current();
  std::error_code absent;
  if (scope == nullptr || scope->reserved.size() >= most_reserved || !target.has_filename() ||
      !std::filesystem::is_directory(detail::folder_of(target), absent))
    return;
  const std::filesystem::path key = std::filesystem::absolute(target).lexically_normal();
  if (!scope->reserved.contains(key)) scope->reserved.emplace(key, lock(target));
}

std::shared_ptr<OutputLock> OutputScope::lock(const std::filesystem::path& target) {
  State* const scope = current();
  if (scope == nullptr || target.empty()) return std::make_shared<OutputLock>(target);
  const std::filesystem::path key = std::filesystem::absolute(target).lexically_normal();
  if (const auto found = scope->reserved.find(key); found != scope->reserved.end() && found->second.use_count() == 1)
    return found->second;
  auto taken = std::make_shared<OutputLock>(target);
  if (!scope->own.contains(key)) taken->require_not_written_since(scope->start);
  scope->own.insert(key);
  return taken;
}

void OutputScope::with_inputs(std::function<void()> check, const std::function<void()>& work) {
  const OutputScope unless_within_one;
  State& scope = *current();
  auto all = std::exchange(scope.input_checks, {std::move(check)});
  scope.next_check = scope.start;
  try {
    work();
  } catch (...) {
    scope.input_checks = std::move(all);
    throw;
  }
  scope.input_checks = std::move(all);
}

void OutputScope::add_input(std::function<void()> check) {
  if (current() != nullptr) current()->input_checks.push_back(std::move(check));
}

void OutputScope::check_inputs() {
  State* const scope = current();
  const auto start = State::Clock::now();
  if (scope == nullptr || start < scope->next_check) return;
  for (const auto& check : scope->input_checks) check();
  scope->next_check = start + 10 * (State::Clock::now() - start);
}

}  // namespace whorl::io
