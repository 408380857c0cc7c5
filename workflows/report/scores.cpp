#include <fmt/format.h>
#include <whorl/workflows/report/flow_statistics.h>
#include <whorl/workflows/report/scores.h>

#include <cmath>

namespace whorl::workflows {
namespace {

EvaluateResult::Errors errors_in(const Json& json, const std::string& name) {
  return {
      .name = name, .mse = json["mse"], .vrmse = json["vrmse"], .max_error = json["max_error"], .psnr = json["psnr"]};
}

std::string error_row(const EvaluateResult::Errors& errors) {
  return fmt::format("{:<16}{:>12.4g}{:>12}{:>12.4g}{:>12.1f}\n", errors.name, errors.mse,
                     std::isnan(errors.vrmse) ? "constant" : fmt::format("{:.4g}", errors.vrmse), errors.max_error,
                     errors.psnr);
}

}  // namespace

EvaluateResult Scores::summary() const {
  EvaluateResult result{
      .samples = json["samples"], .ratio = json.value("ratio", 0.0), .overall = errors_in(json, "all")};
  for (const Json& channel : json["channels"]) result.channels.push_back(errors_in(channel, channel["name"]));
  return result;
}

std::string Scores::table() const {
  const EvaluateResult result = summary();
  std::string text =
      fmt::format("{:<16}{:>12}{:>12}{:>12}{:>12}\n", "channel", "mse", "vrmse", "max error", "psnr (dB)");
  for (const EvaluateResult::Errors& channel : result.channels) text += error_row(channel);
  return text + error_row(result.overall);
}

std::string Scores::row(const std::string& baseline) const {
  return error_row(errors_in(json[baseline], label_of(baseline)));
}

}  // namespace whorl::workflows
