#include <whorl/apps/rl/environment.h>
#include <whorl/core/check.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>

namespace whorl::rl {

using workflows::Process;

namespace {

/// Bounds the memory that a solver which never ends its episode can take.
constexpr Index most_steps = 10'000;
/// A velocity far beyond any real flow, but too small to overflow in the networks.
constexpr float largest_velocity = 1e12F;
/// How many times larger than in its first state (or than 1) an episode's velocity may grow. A single wild state would
/// swamp Adam's moving averages for the rest of the run.
constexpr float largest_growth = 100;

std::string last_line_of(const std::filesystem::path& log) {
  constexpr std::streamoff most_letters = 400;
  std::ifstream file(log, std::ios::ate);
  file.seekg(std::max<std::streamoff>(file.tellg() - most_letters, 0));
  std::string last;
  for (std::string line; std::getline(file, line);) {
    if (std::ranges::any_of(line, [](unsigned char letter) { return std::isalpha(letter); })) last = line;
  }
  std::ranges::replace_if(last, [](unsigned char letter) { return letter < ' '; }, ' ');
  return last;
}

}  // namespace

Environment::Environment(const Shared& shared, Episode episode, std::string tag, const Process::Launch& launch,
                         Random noise)
    : shared_(shared),
      tag_(std::move(tag)),
      log_(launch.log),
      noise_(noise),
      result_{.episode = std::move(episode), .score = {.spectrum = std::vector<double>(shared.settings.kmax)}},
      process_(std::make_unique<Process>(launch)) {}

Environment::~Environment() {
  process_.reset();
  shared_.store.erase_prefix(tag_);
}

std::optional<std::string> Environment::missing_key() const {
  for (const char* name : {"step_type", "Ekin", "state"}) {
    const bool is_due = steps_ > 0 || name == std::string_view("state");
    if (is_due && !shared_.store.get(tag_ + name)) return tag_ + name;
  }
  return std::nullopt;
}

std::optional<std::string> Environment::awaited_key() const {
  return is_over_ ? std::nullopt : std::optional(missing_key().value_or(tag_ + "state"));
}

std::optional<EpisodeResult> Environment::poll() {
  // Check the process before the keys, since a solver may send its last keys just before it exits.
  if (!ending_) ending_ = process_->poll();
  const bool is_silent = silence_.seconds() > shared_.settings.timeout;
  if (is_over_) {
    if (is_silent && !is_shutting_down_) {
      shared_.context.say(
          fmt::format("Warning: the solver {} was still running {} s after its last step, and is ended.", tag_,
                      shared_.settings.timeout));
      request_shutdown();
    }
    return std::nullopt;
  }
  try {
    const std::optional<std::string> missing = missing_key();
    if (!missing) return receive() ? std::optional(conclude()) : std::nullopt;
    if (ending_) throw InputError(cause_of_exit());
    require(!is_silent, "It sent no {} for {} s (--timeout).", missing->substr(tag_.size()), shared_.settings.timeout);
    return std::nullopt;
  } catch (const InputError& fault) {
    request_shutdown();
    const std::filesystem::path kept = log_.parent_path() / ("failed-" + tag_ + ".log");
    std::error_code unmoved;
    std::filesystem::rename(log_, kept, unmoved);
    return EpisodeResult{.episode = result_.episode,
                         .failure = fmt::format("The solver {} failed after {} of its steps. {} Its output is in {}.",
                                                tag_, steps_, fault.what(), (unmoved ? log_ : kept).string())};
  }
}

std::string Environment::cause_of_exit() const {
  constexpr int signalled = 128;  // whorl-guard exits with this plus the signal's number
  const Process::Ending ending = ending_.value_or(Process::Ending{});
  const int signal =
      ending.status > signalled && ending.status < signalled + NSIG ? ending.status - signalled : ending.signal;
  const std::string line = last_line_of(log_);
  return (signal != 0 ? fmt::format("It was ended by a signal ({})", strsignal(signal))
                      : fmt::format("It exited with status {}", ending.status)) +
         (line.empty() ? "." : fmt::format(", and last said: \"{}\"", line));
}

bool Environment::receive() {
  silence_ = {};
  take_state();
  if (steps_ == 0) return false;
  take_spectrum();
  const auto type = shared_.store.take(tag_ + "step_type");
  require(type && type->size() == 1 && std::abs(type->doubles()[0]) == 1, "Its step_type is neither +1 nor -1.");
  const bool is_last = type->doubles()[0] < 0;
  require(is_last || steps_ < most_steps, "An episode may have no more.");
  return is_last;
}

void Environment::take_state() {
  const Mesh& mesh = shared_.settings.mesh;
  const auto state = shared_.store.take(tag_ + "state");
  require(state && state->shape == std::vector<Index>{3, mesh.points, mesh.points, mesh.points, mesh.elements},
          "Its state is {0}, but --points and --elements call for (3, {1}, {1}, {1}, {2}).",
          state ? state->describe() : "gone", mesh.points, mesh.elements);
  state_ = mesh.reordered(state->floats().data());
  require(are_within(state_, steps_ == 0 ? largest_velocity : largest_growth * first_velocity_),
          "Its state holds NaN, or values that have blown up.");
  if (steps_ > 0) return;
  const auto [lowest, highest] = std::ranges::minmax(state_);
  first_velocity_ = std::max({1.0F, -lowest, highest});
}

void Environment::take_spectrum() {
  const auto sent = shared_.store.take(tag_ + "Ekin");
  require(sent && sent->size() >= shared_.settings.kmax, "Its Ekin has {} shells, and --kmax is {}.",
          sent ? sent->size() : 0, shared_.settings.kmax);
  const std::vector<double> shells = shared_.reference.from_solver(sent->doubles());
  require(
      std::ranges::all_of(shells, [](double energy) { return std::abs(energy) < largest_velocity * largest_velocity; }),
      "Its Ekin holds NaN, or values that have blown up.");
  const double reward = shared_.reference.reward(shells);
  if (!result_.trajectory.empty()) result_.trajectory.back().reward = reward;
  result_.score.total += reward;
  std::ranges::transform(result_.score.spectrum, shells, result_.score.spectrum.begin(), std::plus());
}

void Environment::act(std::span<const float> means) {
  const bool explores = episode().kind == Episode::Kind::training;
  const double sigma = explores ? shared_.settings.ppo.clipping.sigma : 0;
  const Random noise = noise_.fork(steps_++);
  std::vector<float> actions(shared_.settings.mesh.elements);
  std::vector<double> constants(actions.size(), episode().constant);
  for (std::size_t i = 0; i < means.size(); ++i) {
    actions[i] = means[i] + static_cast<float>(sigma * noise.normal(i));
    constants[i] = constant_of(actions[i]);
  }
  shared_.store.put(tag_ + "actions", io::WireTensor::of(constants, {std::ssize(constants)}));
  silence_ = {};

  for (const double constant : constants) {
    cs_sum_ += constant;
    cs_squares_ += constant * constant;
  }
  if (explores)
    result_.trajectory.push_back(
        {.state = std::move(state_), .means = {means.begin(), means.end()}, .actions = actions});
  state_.clear();
}

void Environment::request_shutdown() {
  is_over_ = is_shutting_down_ = true;
  state_.clear();
  process_->request_shutdown();
}

EpisodeResult Environment::conclude() {
  is_over_ = true;
  state_.clear();
  Score& score = result_.score;
  const auto count = static_cast<double>(steps_ * shared_.settings.mesh.elements);
  const bool is_uniform = episode().kind == Episode::Kind::constant;
  score.mean_cs = is_uniform ? episode().constant : cs_sum_ / count;
  score.cs_spread = is_uniform ? 0 : std::sqrt(std::max(cs_squares_ / count - score.mean_cs * score.mean_cs, 0.0));
  for (double& energy : score.spectrum) energy /= static_cast<double>(steps_);
  return std::move(result_);
}

}  // namespace whorl::rl
