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

/// A row over several channels has no figures in physical units, since the channels' units may differ.
std::string error_row(const EvaluateResult::Errors& errors, bool has_one_unit) {
  if (std::isnan(errors.mse)) return fmt::format("{:<16}{:>12}\n", errors.name, "masked");
  const auto physical = [&](double value) { return has_one_unit ? fmt::format("{:.4g}", value) : ""; };
  return fmt::format("{:<16}{:>12}{:>12}{:>12}{:>12}\n", errors.name, physical(errors.mse),
                     std::isnan(errors.vrmse) ? "constant" : fmt::format("{:.4g}", errors.vrmse),
                     physical(errors.max_error),
                     std::isnan(errors.psnr) ? "constant" : fmt::format("{:.1f}", errors.psnr));
}

}  // namespace

EvaluateResult Scores::summary() const {
  EvaluateResult result{
      .samples = json["samples"], .ratio = json.value("ratio", 0.0), .overall = errors_in(json, "all")};
  for (const Json& channel : json["channels"]) result.channels.push_back(errors_in(channel, channel["name"]));
  return result;
}

std::string Scores::table(const Words& baselines) const {
  const EvaluateResult result = summary();
  std::string text =
      fmt::format("{:<16}{:>12}{:>12}{:>12}{:>12}\n", "channel", "mse", "vrmse", "max error", "psnr (dB)");
  for (const EvaluateResult::Errors& channel : result.channels) text += error_row(channel, /*has_one_unit=*/true);
  const bool has_one_unit = result.channels.size() == 1;
  text += error_row(result.overall, has_one_unit);
  for (const std::string& name : baselines) text += error_row(errors_in(json[name], label_of(name)), has_one_unit);
  for (const std::string& remark : remarks_on_vrmse(json)) text += remark + '\n';
  return text;
}

}  // namespace whorl::workflows
