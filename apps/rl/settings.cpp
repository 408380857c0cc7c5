#include <fmt/ranges.h>
#include <whorl/apps/rl/command_template.h>
#include <whorl/apps/rl/settings.h>
#include <whorl/apps/rl/start_states.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>

#include <algorithm>

namespace whorl::rl {

using app::json_option;
using workflows::choice;
using workflows::Limits;
using workflows::Metadata;
using workflows::names;
using workflows::number;
using workflows::Option;
using workflows::OptionGroup;
using workflows::path;
using workflows::paths;
using workflows::text;
using workflows::to_string;
using workflows::toggle;
using workflows::Usage;
using workflows::Words;

namespace {

namespace fs = std::filesystem;

constexpr Limits<double> fraction{0, 1};

/// Returns the absolute path of an input, which is looked for in the working folder and then beside the case file.
std::string found(const std::string& flag, const std::string& path, const std::string& case_path) {
  for (const fs::path& candidate : {fs::path(path), fs::path(case_path).parent_path() / path}) {
    std::error_code absent;
    if (fs::exists(candidate, absent)) return fs::absolute(candidate).lexically_normal();
  }
  fail<InputError>("--{} names {}, which does not exist{}.", flag, path,
                   case_path.empty() || fs::path(path).is_absolute() ? "" : " here or beside " + case_path);
}

Words states_in(const std::string& flag, const std::string& name, const std::string& case_path) {
  StartState state(name);
  state.file = found(flag, state.file, case_path);
  return state.each();
}

}  // namespace

std::vector<OptionGroup> Settings::recorded() {
  OptionGroup learner = machine.options();
  std::erase_if(learner.options, [](const Option& flag) { return flag.name != "device"; });
  learner.options.push_back(number("threads", "N", machine.threads, Limits<Index>{1, 1024},
                                   "For the learner. Default: the cores that the environments leave, or 1"));
  return {{"Solver",
           {text("command", "TEMPLATE", command, "Starts one, with {parameters}, {start}, {tag} and {slot} filled in"),
            path("parameters", "FILE", parameters, "The solver's own settings"),
            paths("starts", starts, "The states to train from, each FILE or FILE:N"),
            path("held-out", "PATH", held_out, "The state that is only for judging, or a file of several"),
            number("elements", "N", mesh.elements, Limits<Index>{1, 1 << 18}, "In the solver's mesh"),
            number("points", "N", mesh.points, Limits<Index>{4, 16}, "Along an element's edge, an even number"),
            number("environments", "N", environments, Limits<Index>{1, 1024},
                   "Solvers at a time. Default: one a core, up to twice --episodes"),
            number("timeout", "SECONDS", timeout, Limits<double>{0.1, 1e7},
                   "A solver that is silent for so long is replaced")}},
          {"Store", store.options()},
          {"Reward",
           {path("reference", "FILE.csv", reference, "The spectrum to reach, in the columns k and E"),
            choice("convention", convention, {"textbook", "flexi"}, "Which that file follows"),
            number("kmax", "K", kmax, Limits<Index>{1, 128}, "The last shell that counts"),
            number("alpha", "A", alpha, Limits<double>{1e-6, 1e6},
                   "The reward is 2 exp(-m / A) - 1 for a mean square error m")}},
          {"Learning",
           {number("iterations", "N", iterations, Limits<Index>{0, 1'000'000'000}, "The run's total"),
            number("episodes", "N", episodes, Limits<Index>{1, 1 << 16}, "In each iteration"),
            number("peers", "N", peers, Limits<Index>{1, 1 << 16},
                   "Episodes that share a start state, and are each other's baseline"),
            number("epochs", "N", ppo.epochs, Limits<Index>{1, 1000}, "Passes over an iteration's episodes"),
            number("batch", "STEPS", ppo.batch, Limits<Index>{}, "For each update of the weights; 0 for all"),
            number("lr", "RATE", ppo.lr, fraction, "Adam's"),
            choice("schedule", schedule, {"constant", "cosine"}, "How the rate changes over the iterations"),
            number("initial-cs", "CS", ppo.initial_cs, Limits<double>{0.01, 0.49}, "What the untrained actor chooses"),
            number("sigma", "S", ppo.clipping.sigma, Limits<double>{1e-4, 1},
                   "Of the noise in an action, which is twice Cs"),
            number("clip", "E", ppo.clipping.range, Limits<double>{1e-4, 1},
                   "How far from 1 a ratio of likelihoods may go"),
            choice("ratio", ratio, {"joint", "element"}, "One such ratio for a step, or one for each element"),
            number("discount", "GAMMA", ppo.discount, fraction, "Of each later reward"),
            number("gae", "LAMBDA", ppo.lambda, fraction, "0 trusts the critic, and 1 the rewards"),
            toggle("shaping", ppo.shaping, "Learn from each reward's change, which takes a burden off the critic"),
            number("value-weight", "W", ppo.value_weight, Limits<double>{0, 1e6}, "Of the critic's loss"),
            number("seed", "N", seed, Limits<Index>{}, "For the weights and the noise")}},
          {"Judging",
           {number("evaluate-every", "N", evaluate_every, Limits<Index>{1},
                   "Iterations between greedy episodes from --held-out"),
            names("constants", "CS...", constants, "Uniform constants to compare with at the end, or none")}},
          learner,
          {"Output", {path("out", "RUN", out, "The run's folder. The same command again continues it")}}};
}

Usage Settings::usage() {
  Usage usage{.groups = recorded(),
              .required = {"starts", "held-out", "reference", "convention", "out"},
              .takes_case_file = true,
              .case_path = &case_path,
              .example = "whorl rl apps/examples/closure/case.toml --out run"};
  std::vector<Option>& output = usage.groups.back().options;
  output.push_back(toggle("overwrite", overwrite, "Start afresh, in place of the run that is there"));
  output.push_back(number("max-time", "SECONDS", max_time, Limits<double>{}, "Pause after so long"));
  output.push_back(json_option(json));
  return usage;
}

void Settings::resolve() {
  require(mesh.points % 2 == 0, "--points must be even, not {}.", mesh.points);
  require(episodes % peers == 0, "--episodes, {}, must be a multiple of --peers, {}.", episodes, peers);
  require(!CommandTemplate(command).mentions("parameters") || !parameters.empty(),
          "--command has {{parameters}}, so --parameters must name the solver's file of settings.");
  constant_values();
  ppo.clipping.each_element = ratio == "element";

  if (!parameters.empty()) parameters = found("parameters", parameters, case_path);
  reference = found("reference", reference, case_path);
  Words states;
  for (const std::string& name : starts)
    std::ranges::copy(states_in("starts", name, case_path), std::back_inserter(states));
  starts = states;
  held_out_states = states_in("held-out", held_out, case_path);
  held_out = held_out_states.size() == 1 ? held_out_states[0] : StartState(held_out_states[0]).file;
  for (const std::string& held_name : held_out_states) {
    const auto is_held_out = [held = StartState(held_name)](const std::string& name) {
      const StartState state(name);
      return state.sample == held.sample && fs::equivalent(state.file, held.file);
    };
    require(std::ranges::none_of(starts, is_held_out),
            "{} is among --starts, so it is not held out. Name the others one by one, as FILE:0, FILE:1 and so on.",
            held_name);
  }

  if (!environments) environments = std::min<Index>(host::threads(), 2 * episodes);
  if (!machine.threads) machine.threads = std::max<Index>(host::threads() - *environments, 1);
}

std::vector<double> Settings::constant_values() const {
  std::vector<double> values;
  if (constants == Words{"none"}) return values;
  try {
    for (const std::string& word : constants)
      number("", "", values.emplace_back(), Limits<double>{0, 0.5}, "").set({word});
  } catch (const InputError& error) {
    fail<InputError>("Each of --constants {}.", error.what());
  }
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

Metadata Settings::identity(const Reference& spectrum,
                            const std::function<std::string(const std::string&)>& fingerprint) const {
  Words states(starts.size());
  std::ranges::transform(starts, states.begin(), fingerprint);
  Words judged(held_out_states.size());
  std::ranges::transform(held_out_states, judged.begin(), fingerprint);
  return {{"elements", std::to_string(mesh.elements)},
          {"points", std::to_string(mesh.points)},
          {"parameters", fingerprint(parameters)},
          {"starts", to_string(states)},
          {"held-out", to_string(judged)},
          {"reference", fmt::to_string(fmt::join(spectrum.shells(), ","))},
          {"convention", convention},
          {"kmax", std::to_string(kmax)},
          {"alpha", fmt::to_string(alpha)},
          {"seed", std::to_string(seed)}};
}

}  // namespace whorl::rl
