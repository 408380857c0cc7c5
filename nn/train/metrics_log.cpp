#include <whorl/core/check.h>
#include <whorl/nn/train/metrics_log.h>

#include <charconv>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

namespace whorl::nn {
namespace {

constexpr std::string_view line_start = R"({"step": )";

/// Returns a line's step, or nothing for a line that a killed job left unfinished.
std::optional<Index> step_of(const std::string& line) {
  if (!line.starts_with(line_start) || !nlohmann::json::accept(line)) return std::nullopt;
  Index step = 0;
  std::from_chars(line.data() + line_start.size(), line.data() + line.size(), step);
  return step;
}

/// Returns the members of a step's line that describe its precision. A step in fp32 has none.
std::string precision_members(const Progress& progress) {
  std::string members;
  if (progress.precision != Precision::fp32)
    members += fmt::format(R"(, "precision": "{}")", name_of(progress.precision));
  if (progress.rounding && std::isfinite(*progress.rounding))
    members += fmt::format(R"(, "rounding": {:.4g})", *progress.rounding);
  return members;
}

/// Returns a member for each metric of the whole model, and then "layers" with the others. An undefined value is null.
std::string optimizer_members(const Progress& progress) {
  std::string members;
  nlohmann::ordered_json layers;
  for (const auto& [name, layer, value] : progress.metrics) {
    const double rounded = std::strtod(fmt::format("{:.4g}", value.value_or(NAN)).c_str(), nullptr);
    if (layer.empty()) {
      members += fmt::format(", {}: {}", nlohmann::json(name).dump(), nlohmann::json(rounded).dump());
    } else {
      layers[layer][name] = rounded;
    }
  }
  return layers.empty() ? members : fmt::format(R"({}, "layers": {})", members, layers.dump());
}

std::string term_members(const Progress& progress) {
  nlohmann::ordered_json terms;
  for (const auto& [name, value] : progress.terms)
    terms[name] = std::strtod(fmt::format("{:.9g}", value).c_str(), nullptr);
  return terms.empty() ? "" : R"(, "terms": )" + terms.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

MetricsLog::MetricsLog(const std::filesystem::path& folder, Index steps_taken)
    : file_(open(folder / "metrics.jsonl", steps_taken)), events_(folder, steps_taken) {}

io::LogFile MetricsLog::open(const std::filesystem::path& path, Index steps_taken) {
  std::string kept;
  std::ifstream old(path);
  for (std::string line; steps_taken > 0 && std::getline(old, line);) {
    const std::optional<Index> step = step_of(line);
    if (!step || *step > steps_taken) break;
    if (nlohmann::json::parse(line).contains("val_loss")) validated_step_ = *step;
    kept += line + '\n';
  }
  return {path, kept};
}

void MetricsLog::flush_to_disk() const { file_.flush_to_disk(); }

void MetricsLog::log_step(const Progress& progress, const std::string& checksum) {
  append(fmt::format(R"({}{}, "epoch": {}, "loss": {:.9g}, "lr": {:.9g}, "seconds": {:.3f}{}{}{}{}}})", line_start,
                     progress.step, progress.epoch, progress.loss, progress.learning_rate, progress.seconds,
                     checksum.empty() ? "" : fmt::format(R"(, "checksum": "{}")", checksum), term_members(progress),
                     precision_members(progress), optimizer_members(progress)));
  events_.log("loss/training", progress.step, progress.loss);
  for (const auto& [name, value] : progress.terms) events_.log("terms/" + name, progress.step, value);
  events_.log("learning_rate", progress.step, progress.learning_rate);
  for (const auto& [name, layer, value] : progress.metrics) {
    if (value) events_.log(layer.empty() ? name : fmt::format("{}/{}", name, layer), progress.step, *value);
  }
}

void MetricsLog::log_validation(const Progress& progress, double loss) {
  append(fmt::format(R"({}{}, "epoch": {}, "val_loss": {:.9g}, "seconds": {:.3f}}})", line_start, progress.step,
                     progress.epoch, loss, progress.seconds));
  events_.log("loss/validation", progress.step, loss);
}

}  // namespace whorl::nn
