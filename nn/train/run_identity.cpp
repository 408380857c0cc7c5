#include <cxxabi.h>
#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/core/graph.h>
#include <whorl/core/noise_scope.h>
#include <whorl/core/random.h>
#include <whorl/io/support/checksum.h>
#include <whorl/nn/train/run_identity.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <typeinfo>

namespace whorl::nn {
namespace {

/// A key that must not change, and the words for a change. The words may quote the earlier and the present value.
struct Requirement {
  const char* key;
  const char* difference;
};

constexpr std::array requirements{
    Requirement{"pairing", "for another task: {}, not {}"},
    Requirement{"data", "on other data: {}, not {}"},
    Requirement{"data_fingerprint", "on other data of the same shape"},
    Requirement{"normalization_hash", "with another normalisation"},
    Requirement{"variables", "of another model, whose tensors have other names or shapes"},
    Requirement{"optimizer_type", "with the optimiser {}, not {}"},
    Requirement{"model_seed", "whose model has the seed {}, not {}"},
    Requirement{"data_seed", "whose loader has the seed {}, not {}"}};

std::string type_name_of(const Optimizer& optimizer) {
  const char* mangled = typeid(optimizer).name();
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  const std::string whole = name ? name.get() : mangled;
  // The namespace is left out, so that a class may move.
  const std::size_t colon = whole.rfind(':', whole.find('<'));
  return colon == std::string::npos ? whole : whole.substr(colon + 1);
}

std::string hash_of_variables(const Module& model) {
  std::map<std::string, Shape> shapes;
  for (const auto& [name, variable] : model.variables()) shapes[name] = variable->shape;
  io::Checksum sum;
  for (const auto& [name, shape] : shapes)
    sum.add(fmt::format("{} {} {} {} {} {}", name, shape.n, shape.d, shape.h, shape.w, shape.c));
  return sum.hex();
}

/// The tolerance leaves room for another device and for bf16.
bool are_alike(const std::vector<float>& first, const std::vector<float>& second) {
  if (first.size() != second.size()) return false;
  double squares = 0;
  double differences = 0;
  for (std::size_t i = 0; i < first.size(); ++i) {
    squares += std::pow(first[i], 2);
    differences += std::pow(first[i] - second[i], 2);
  }
  return std::sqrt(differences) <= 0.05 * std::sqrt(squares);
}

}  // namespace

std::optional<std::string> difference_between(const Metadata& earlier, const Metadata& now) {
  for (const auto& [key, difference] : requirements) {
    if (earlier.contains(key) && now.contains(key) && earlier.at(key) != now.at(key))
      return fmt::format(fmt::runtime(difference), earlier.at(key), now.at(key));
  }
  return std::nullopt;
}

RunIdentity::RunIdentity(const TrainingState& training, io::BatchSource& data, const dist::Group& group,
                         const FitOptions& options)
    : model_(training.model),
      device_(training.optimizers.front()->parameters().values().device()),
      data_(data),
      group_(group),
      options_(options),
      metadata_(options.checkpoint_metadata) {
  if (options.folder.empty() || options.is_workflow) return;
  metadata_["variables"] = hash_of_variables(model_);
  std::vector<std::string> types;
  types.reserve(training.optimizers.size());
  for (const Optimizer* optimizer : training.optimizers) types.push_back(type_name_of(*optimizer));
  metadata_["optimizer_type"] = fmt::to_string(fmt::join(types, " and "));
  metadata_["model_seed"] = std::to_string(model_.seed());
  io::DataIdentity source;
  group.on_root([&] { source = data.identity(); });
  for (const auto& [key, text] : Metadata{{"data", source.description},
                                          {"data_fingerprint", source.fingerprint},
                                          {"normalization_hash", source.normalization},
                                          {"pairing", source.task},
                                          {"data_seed", source.seed}}) {
    if (const std::string shared = group.broadcast(text); !shared.empty()) metadata_[key] = shared;
  }
  is_known_by_batches_ = !metadata_.contains("data_fingerprint");
}

void RunIdentity::refuse(const std::string& difference) const {
  fail<InputError>("{} holds a run {}. Choose another {}, or replace the run with {}.", options_.folder.string(),
                   difference, "folder"_option, "restart"_option);
}

bool RunIdentity::require_same(const Metadata& earlier, const std::function<double(const io::Batch&)>& evaluate) {
  if (options_.is_workflow) return true;  // the workflow has made this check, and knows the hashes of version 1
  group_.agree([&] {
    if (earlier.contains("measured_samples")) refuse("that whorl train started");
    if (const std::optional<std::string> difference = difference_between(earlier, metadata_)) refuse(*difference);
    if (earlier.contains("variables") && earlier.contains("data_fingerprint") == is_known_by_batches_)
      refuse("on data from another kind of source");
  });
  if (!earlier.contains("variables")) return require_same_first_loss(evaluate);
  if (is_known_by_batches_) require_same_batches(earlier);
  return true;
}

io::Batch RunIdentity::first_batch() const {
  return group_.agree_on([&] { return data_.batch(0, 0); });
}

// The root's share of a batch depends on the batch size and on the ranks, so the key names both. Its first sample does
// not. Only a tensor in float32 counts, since a run may change its precision.
Metadata RunIdentity::hashes_of(const io::Batch& first) const {
  Metadata hashes;
  for (const auto& [name, tensor] : {std::pair("input", first.input), std::pair("target", first.target)}) {
    const bool counts = group_.is_root() && tensor.defined() && tensor.dtype() == DType::float32 && tensor.size() > 0;
    if (!group_.broadcast(counts)) continue;
    const std::vector<float> values = counts ? tensor.values() : std::vector<float>();
    const auto hash = [&](Index size) {
      return group_.broadcast(io::Checksum().add(std::span(values).first(size)).hex());
    };
    const int parts = options_.step.split_domain;
    hashes[fmt::format("first_{} in {} parts", name, parts)] = hash(counts ? tensor.size() / tensor.shape().n : 0);
    hashes[fmt::format("first_{} in {} parts, {} samples on {} ranks", name, parts, first.global_samples,
                       group_.size())] = hash(std::ssize(values));
  }
  return hashes;
}

void RunIdentity::require_same_batches(const Metadata& earlier) {
  const Metadata now = hashes_of(first_batch());
  const bool differs = std::ranges::any_of(
      now, [&](const auto& hash) { return earlier.contains(hash.first) && earlier.at(hash.first) != hash.second; });
  // A source that gives other values each time is a stream, and any stream continues a run.
  if (differs && hashes_of(first_batch()) == now)
    group_.agree([&] { refuse("on other data: its first batch differs"); });
  std::ranges::copy_if(earlier, std::inserter(metadata_, metadata_.end()),
                       [](const auto& entry) { return entry.first.starts_with("first_"); });
}

// Version 1 of `fit` recorded no identity. Its log has the first step's loss, which depends on the data, the
// normalisation, the task, the model and the seeds.
bool RunIdentity::require_same_first_loss(const std::function<double(const io::Batch&)>& evaluate) {
  std::string text;
  if (group_.is_root()) std::getline(std::ifstream(options_.folder / "metrics.jsonl"), text);
  const nlohmann::json line = nlohmann::json::parse(group_.broadcast(text), nullptr, /*allow_exceptions=*/false);
  const io::Batch first = first_batch();
  note(first, /*is_first=*/true);
  // Batch norm gives another loss in evaluation than it did in training.
  const bool has_statistics =
      std::ranges::any_of(model_.variables(), [](const auto& named) { return !named.second->learned; });
  if (has_statistics || !line.is_object() || line.value("step", 0) != 1 || !line.contains("loss")) return false;

  const double logged = line["loss"];
  const double loss = group_.sum(evaluate(first));
  const bool is_exact = !line.contains("precision") && model_.precision() == Precision::fp32;
  if (std::abs(loss - logged) <= (is_exact ? 1e-5 : 2e-2) * std::abs(logged)) return true;
  if (group_.sum(evaluate(first_batch())) != loss) return false;  // the source is a stream
  group_.agree([&] {
    refuse(fmt::format(
        "whose first step had the loss {:.6g}, not {:.6g}, so its data, model, seed, loss or batch size differed",
        logged, loss));
  });
  return true;
}

void RunIdentity::note(const io::Batch& batch, bool is_first) {
  input_ = batch.input.shape().with_samples(1);
  if (is_first && is_known_by_batches_) metadata_.merge(hashes_of(batch));
}

// Activations, strides and paddings have no tensors, so only the model's output shows them.
std::vector<float> RunIdentity::response_to_noise(const Shape& shape) const {
  constexpr Index kept_values = 64;
  std::vector<float> values(shape.size());
  for (Index i = 0; i < shape.size(); ++i) values[i] = static_cast<float>(4 * Random(0).uniform(i) - 2);
  try {
    const NoGradient no_gradient;
    const NoiseScope same_noise_each_time(0);
    model_.set_training(false);
    const Tensor noise = Tensor::from_values(shape, values, device_);
    values = Graph::borrow_memory(device_, [&] { return model_(noise); }).values();
  } catch (const std::exception&) {
    return {};  // a loss of the user's own may apply the model in another way
  }
  if (values.empty() || !std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return {};
  std::vector<float> some(kept_values);
  for (Index i = 0; i < kept_values; ++i) some[i] = values[Random(1).below(i, std::ssize(values))];
  return some;
}

void RunIdentity::require_same_function(const Metadata& earlier) const {
  if (!earlier.contains("response")) return;
  group_.agree([&] {
    const nlohmann::json stored = nlohmann::json::parse(earlier.at("response"));
    const Shape shape = Shape::of(1, stored.at("size").get<Extent>(), stored.at("channels").get<Index>());
    const std::vector<float> now = response_to_noise(shape);
    if (now.empty() || are_alike(stored.at("values").get<std::vector<float>>(), now)) return;
    if (are_alike(now, response_to_noise(shape)))  // or the model is random
      refuse("of another model, which has the same tensors but computes something else");
  });
}

Metadata RunIdentity::metadata() const {
  Metadata all = metadata_;
  if (options_.is_workflow || options_.step.split_domain > 1 || !input_) return all;
  if (const std::vector<float> values = response_to_noise(*input_); !values.empty())
    all["response"] = nlohmann::json{{"size", input_->space()}, {"channels", input_->c}, {"values", values}}.dump();
  return all;
}

}  // namespace whorl::nn
