#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/tensor_checksum.h>
#include <whorl/nn/modules/stored_variable.h>
#include <whorl/nn/modules/weights.h>
#include <whorl/nn/train/checkpoint.h>
#include <whorl/nn/train/kernel_choices.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace whorl::nn {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view checkpoint_prefix = "checkpoint-";
constexpr std::string_view checkpoint_extension = ".safetensors";

using OptimizerStates = std::vector<std::map<std::string, Tensor>>;

OptimizerStates states_of(const TrainingState& training, bool wanted) {
  OptimizerStates states;
  for (const Optimizer* optimizer : training.optimizers) states.push_back(optimizer->state(wanted));
  return states;
}

/// Calls `visit(name, variable)` for each parameter's part of each of the optimisers' buffers, and for their extra
/// state.
template <class Visit>
void for_each_state(const TrainingState& training, const OptimizerStates& states, const Visit& visit) {
  for (std::size_t i = 0; i < states.size(); ++i) {
    const Optimizer& optimizer = *training.optimizers[i];
    for (const auto& [kind, buffer] : states[i]) {
      for (const Parameters::Entry& entry : optimizer.parameters().entries()) {
        Variable part = entry.variable;
        part.value = buffer.alias(part.shape, entry.offset);
        part.rounded = {};
        visit(fmt::format("optimizer.{}.{}", kind, entry.name), part);
      }
    }
    for (const auto& [name, tensor] : optimizer.extra_state())
      visit(i == 0 ? "optimizer." + name : fmt::format("optimizer.{}_{}", name, i + 1),
            Variable{.shape = tensor.shape(), .value = tensor});
  }
}

template <class Number>
Number read_number(const io::TensorFile& file, const std::string& key, const fs::path& path) {
  const auto found = file.metadata.find(key);
  const std::string text = found != file.metadata.end() ? found->second : "";
  Number number = -1;
  std::from_chars(text.data(), text.data() + text.size(), number);
  require(number >= 0, "{} is not a checkpoint: it does not give its {}.", path.string(), key);
  return number;
}

/// The key is optional. Without it, a run counts as trained in bf16 on a GPU, and in fp32 on the CPU.
Precision read_precision(const io::TensorFile& file, Device device) {
  const auto found = file.metadata.find("precision");
  if (found != file.metadata.end()) return precision_named(found->second);
  return device.is_cuda() ? Precision::bf16 : Precision::fp32;
}

/// Refuses a checkpoint from a newer Whorl, since skipping it as damaged would throw its progress away.
bool is_intact(const std::string& bytes, const fs::path& path) {
  try {
    const io::TensorFile file = io::parse_safetensors(bytes, path);
    // Version 1's checksum is left unverified only if the name of the version's key is damaged.
    return file.metadata.contains("whorl_format_version") || !file.metadata.contains("checksum");
  } catch (const io::detail::NewerFormat&) {
    throw;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

std::vector<fs::path> list_checkpoints(const fs::path& folder) {
  std::vector<fs::path> found;
  if (!fs::is_directory(folder)) return found;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    const std::string stem = path.stem();
    const bool numbered = stem.size() > checkpoint_prefix.size() &&
                          stem.find_first_not_of("0123456789", checkpoint_prefix.size()) == std::string::npos;
    if (numbered && stem.starts_with(checkpoint_prefix) && path.extension() == checkpoint_extension)
      found.push_back(path);
  }
  std::ranges::sort(found);
  return found;
}

std::optional<Checkpoint> latest_checkpoint(const fs::path& folder, const dist::Group& group) {
  Checkpoint latest;
  std::string bytes;
  group.on_root([&] {
    for (std::vector<fs::path> all = list_checkpoints(folder); !all.empty(); all.pop_back()) {
      bytes = io::read_text(all.back());
      if (is_intact(bytes, all.back())) {
        latest.path = all.back();
        return;
      }
      latest.damaged.push_back(all.back());
    }
    require(latest.damaged.empty(),
            "Every checkpoint in {} is damaged. Start from its model with {} and another {}, or afresh with {}.",
            folder.string(), "init"_option, "out"_option, "overwrite"_option);
  });
  latest.path = group.broadcast(latest.path.string());
  if (latest.path.empty()) return std::nullopt;
  latest.contents = io::parse_safetensors(group.broadcast(std::move(bytes)), latest.path);
  return latest;
}

void save_checkpoint(const fs::path& folder, const TrainingState& training, RunPosition position,
                     const std::map<std::string, std::string>& metadata, const dist::Group& group) {
  const OptimizerStates states = states_of(training, /*wanted=*/group.is_root());
  group.on_root([&] {
    io::TensorFile file = export_weights(training.model);
    if (training.average != nullptr) training.average->add_to(file);
    for_each_state(training, states,
                   [&](const std::string& name, const Variable& part) { file.tensors[name] = to_stored(part); });
    for (const auto& [name, tensor] : file.tensors) {
      if (!std::ranges::all_of(tensor.values, [](float value) { return std::isfinite(value); }))
        fail_diverged(position.step);
    }
    file.metadata.insert(metadata.begin(), metadata.end());
    file.metadata["kernels"] = kernel_choices();
    file.metadata["step"] = std::to_string(position.step);
    file.metadata["epochs"] = fmt::format("{}", position.epochs);
    file.metadata["seconds"] = fmt::format("{}", position.seconds);
    file.metadata["precision"] = name_of(position.precision);
    io::write_safetensors(folder / fmt::format("{}{:010}{}", checkpoint_prefix, position.step, checkpoint_extension),
                          file);

    const std::vector<fs::path> all = list_checkpoints(folder);
    for (Index old = 0; old + 2 < std::ssize(all); ++old) fs::remove(all[old]);
  });
}

RunPosition load_checkpoint(Checkpoint checkpoint, const TrainingState& training, const dist::Group& group) {
  const OptimizerStates states = states_of(training, /*wanted=*/true);
  return group.agree_on([&] {
    io::TensorFile& file = checkpoint.contents;
    const fs::path& path = checkpoint.path;
    const RunPosition position{
        .step = read_number<Index>(file, "step", path),
        .epochs = read_number<double>(file, "epochs", path),
        .seconds = read_number<double>(file, "seconds", path),
        .precision = read_precision(file, training.optimizers.front()->parameters().values().device())};
    for_each_state(training, states, [&](const std::string& name, const Variable& part) {
      assign_stored(part, file, name, path);
      file.tensors.erase(name);
    });
    if (training.average != nullptr) training.average->take_from(file, path);
    import_weights(training.model, file, path);
    for (std::size_t i = 0; i < states.size(); ++i) {
      training.optimizers[i]->set_state(states[i]);
      training.optimizers[i]->set_steps_taken(position.step);
    }
    pin_kernel_choices(file.metadata["kernels"]);
    return position;
  });
}

void fail_diverged(Index step) {
  fail(
      "Training diverged: the loss or the weights are not finite at step {}. With a lower {} or {}, the same "
      "command goes on from the last checkpoint. If that was already astray, start afresh with {}.",
      step, "lr"_option, "clip"_option, "overwrite"_option);
}

}  // namespace whorl::nn
