#include <whorl/core/check.h>
#include <whorl/nn/modules/weights.h>
#include <whorl/nn/train/best_model.h>
#include <whorl/nn/train/notice.h>

#include <charconv>
#include <cmath>

namespace whorl::nn {
namespace {

/// The loss of fewer values, such as a regression's on one sample, is lowest where a prediction happens to cross them.
constexpr double fewest_values_to_judge = 8;

template <class Number>
Number stored_number(const io::TensorFile& file, const std::string& key, Number if_absent) {
  if (const auto found = file.metadata.find(key); found != file.metadata.end())
    std::from_chars(found->second.data(), found->second.data() + found->second.size(), if_absent);
  return if_absent;
}

}  // namespace

void BestModel::start_afresh() const {
  if (options_.folder.empty()) return;
  group_.on_root([&] {
    std::filesystem::remove(path_of("best"));
    if (options_.is_workflow) std::filesystem::remove(path_of("latest"));
  });
}

bool BestModel::resume(bool has_validated_steps) {
  has_compared_ = has_validated_steps;
  group_.on_root([&] {
    // A workflow's model.safetensors is a second copy of the best weights.
    for (const char* name : {"best", "model"}) {
      if (std::filesystem::exists(path_of(name))) {
        try {
          weights_ = io::read_safetensors(path_of(name));
          step_ = stored_number<Index>(weights_, "step", 0);
          loss_ = stored_number<double>(weights_, "val_loss", NAN);
          weights_.metadata = export_weights(model_).metadata;
          return;
        } catch (const InputError&) {
          std::filesystem::rename(path_of(name), path_of(name) += ".damaged");
          detail::notify(options_, fmt::format("Warning: {} is damaged, and is set aside.", path_of(name).string()));
        }
      }
      if (!options_.is_workflow || !has_validated_steps) return;
    }
  });
  step_ = group_.broadcast(step_);
  loss_ = group_.broadcast(loss_);
  has_compared_ = has_compared_ || step_ > 0;
  return step_.has_value();
}

bool BestModel::measure_again(const std::function<std::optional<Validation>()>& validate) {
  const io::TensorFile present = export_weights(model_);
  load_best();
  const std::optional<Validation> validation = validate();
  import_weights(model_, present, "the model");
  if (!validation) return false;
  has_enough_values_ = validation->values >= fewest_values_to_judge;
  // Another number of ranks changes only the last digits.
  if (std::abs(validation->loss - loss_) <= 1e-5 * std::abs(loss_)) return false;
  loss_ = std::isfinite(validation->loss) ? validation->loss : HUGE_VAL;
  write_best();
  return true;
}

void BestModel::offer(Index step, const Validation& validation, bool is_provisional) {
  has_compared_ = has_compared_ || step > 0;
  has_enough_values_ = validation.values >= fewest_values_to_judge;
  if (!step_ || validation.loss < loss_) {
    step_ = step;
    loss_ = validation.loss;
    is_written_ = false;
    group_.on_root([&] { weights_ = export_weights(model_); });
    if (!is_provisional) write_best();
  }
  write_chosen();
}

void BestModel::on_checkpoint() {
  if (!options_.is_workflow) return;
  group_.on_root([&] {
    const io::TensorFile latest = export_weights(model_);
    write_model("latest", latest);
    if (!chosen_step()) write_model("model", latest);
  });
  write_chosen();
}

std::optional<Index> BestModel::chosen_step() const {
  return has_compared_ && has_enough_values_ ? step_ : std::nullopt;
}

void BestModel::restore() const {
  if (chosen_step()) load_best();
}

void BestModel::load_best() const {
  const std::string source = path_of("best");
  const std::string bytes = group_.broadcast(group_.is_root() ? io::to_safetensors(weights_) : "");
  group_.agree([&] { import_weights(model_, io::parse_safetensors(bytes, source), source); });
}

void BestModel::write_best() const {
  if (options_.folder.empty()) return;
  group_.on_root([&] {
    io::TensorFile best = weights_;
    best.metadata["val_loss"] = fmt::format("{}", loss_);
    best.metadata["step"] = std::to_string(step_.value_or(0));
    write_model("best", std::move(best));
  });
}

void BestModel::write_chosen() {
  if (!options_.is_workflow || !chosen_step() || is_written_) return;
  group_.on_root([&] {
    io::TensorFile chosen = weights_;
    chosen.metadata["step"] = std::to_string(step_.value_or(0));
    write_model("model", std::move(chosen));
  });
  is_written_ = true;
}

void BestModel::write_model(const char* name, io::TensorFile weights) const {
  weights.metadata.insert(options_.model_metadata.begin(), options_.model_metadata.end());
  io::write_safetensors(path_of(name), weights);
}

}  // namespace whorl::nn
