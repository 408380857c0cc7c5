#include <whorl/core/check.h>
#include <whorl/io/support/hash.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/runs/run_identity.h>

#include <whorl/nn/infer/trained_model.h>
#include <array>

namespace whorl::workflows {
namespace {

constexpr std::array fixed_flags{"task",        "history",  "stride",    "filter-sigma", "targets",
                                 "model",       "width",    "depth",     "layers",       "ratio",
                                 "latent-size", "periodic", "normalize", "optimizer",    "seed"};
constexpr std::array adjustable_flags{"steps",
                                      "epochs",
                                      "time-budget",
                                      "batch",
                                      "crop",
                                      "no-shuffle",
                                      "augment",
                                      "lr",
                                      "momentum",
                                      "weight-decay",
                                      "clip",
                                      "schedule",
                                      "warmup",
                                      "loss",
                                      "norm-stats",
                                      "mask-invalid",
                                      "cache",
                                      "base-batch",
                                      "wire",
                                      "symmetric",
                                      "vector",
                                      "coords",
                                      "gradient-weight",
                                      "divergence-weight",
                                      "unroll",
                                      "validation",
                                      "files"};

std::string value_of(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  return found != metadata.end() && !found->second.empty() ? found->second : "none";
}

std::string hash_of_weights(const std::string& file) {
  io::Hash hash;
  for (const auto& [name, tensor] : io::read_safetensors(file).tensors) hash.add(tensor.values);
  return fmt::format("{:016x}", hash.value());
}

}  // namespace

void keep_earlier_defaults(TrainSettings& settings, const Metadata& earlier) {
  const bool keeps_rate = !settings.batch && !settings.batch_per_rank && !settings.lr;
  for (const OptionGroup& group : settings.recorded()) {
    for (const Option& flag : group.options) {
      const auto stored = earlier.find("--" + flag.name);
      const bool unset = std::holds_alternative<std::monostate>(flag.get());
      const bool is_kept = flag.name == "batch" || flag.name == "warmup" || (flag.name == "base-batch" && keeps_rate) ||
                           (flag.name == "validation" && settings.val_data.empty());
      if (is_kept && unset && stored != earlier.end() && !stored->second.empty()) flag.set({stored->second});
    }
  }
}

Metadata with_given_options(TrainSettings& settings, Metadata earlier) {
  for (const OptionGroup& group : settings.recorded()) {
    for (const Option& flag : group.options) {
      const auto stored = earlier.find("--" + flag.name);
      if (stored != earlier.end() && flag.get() != Option::Value()) stored->second = to_string(flag.get());
    }
  }
  return earlier;
}

Metadata identify_run(TrainSettings& settings, const nn::Architecture& architecture, const io::Dataset& training,
                      const std::string& fingerprint) {
  Metadata metadata{
      {"data", describe(training)},
      {"data_fingerprint", fingerprint},
      {"latent", fmt::format("{} channels for each {} cells, wrapping round {}", architecture.latent_channels,
                             whorl::to_string(architecture.stride, architecture.dimensions),
                             letters_of(architecture.periodic, training, "no axis"))}};
  if (!architecture.layers.empty()) metadata["stack"] = nn::to_text(architecture);
  if (!settings.init.empty()) metadata["init_fingerprint"] = hash_of_weights(settings.init);
  for (const OptionGroup& group : settings.recorded()) {
    for (const Option& flag : group.options) {
      const auto among = [&](const auto& names) { return std::ranges::find(names, flag.name) != names.end(); };
      if (among(fixed_flags) || among(adjustable_flags)) metadata["--" + flag.name] = to_string(flag.get());
    }
  }
  return metadata;
}

void require_same_run(const Metadata& earlier, const Metadata& now, const std::string& folder) {
  const auto same = [&](const std::string& key) { return value_of(earlier, key) == value_of(now, key); };
  const auto refuse = [&](const std::string& difference) {
    fail<InputError>("{} holds a run {}. Choose another --out, or replace the run with --overwrite.", folder,
                     difference);
  };
  if (!earlier.contains("normalization")) refuse("that whorl train did not start");
  for (const std::string name : fixed_flags) {
    const std::string key = "--" + name;
    if (!same(key)) refuse(fmt::format("with {} {}, not {}", key, value_of(earlier, key), value_of(now, key)));
  }
  if (!same("data")) refuse(fmt::format("on other data: {}, not {}", value_of(earlier, "data"), value_of(now, "data")));
  if (!same("data_fingerprint")) refuse("on other data of the same shape");
  if (!same("latent")) refuse(fmt::format("of another model, with {}", value_of(earlier, "latent")));
  if (!same("stack")) refuse("with other targets, or whose filter wraps round other axes");
  if (now.contains("init_fingerprint") && !same("init_fingerprint")) refuse("that did not start from this --init");
}

Words changed_settings(const Metadata& earlier, const Metadata& now) {
  Words changes;
  for (const std::string name : adjustable_flags) {
    const std::string key = "--" + name;
    if (value_of(earlier, key) == value_of(now, key)) continue;
    changes.push_back(fmt::format("{} {} (was {})", key, value_of(now, key), value_of(earlier, key)));
  }
  return changes;
}

}  // namespace whorl::workflows
