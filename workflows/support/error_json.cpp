#include <fmt/format.h>
#include <whorl/workflows/support/error_json.h>
#include <whorl/workflows/support/text.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

Json with_errors(Json json, const nn::Errors& errors) {
  json.update({{"mse", errors.mse}, {"vrmse", errors.vrmse}, {"max_error", errors.max_error}, {"psnr", errors.psnr}});
  return json;
}

}  // namespace

Json errors_json(const nn::Evaluation& result, const Words& channels) {
  Json json = with_errors({{"samples", result.samples}, {"ratio", result.ratio}}, result.overall);
  if (result.ratio == 0) json.erase("ratio");
  for (std::size_t c = 0; c < channels.size(); ++c) {
    const nn::Errors& errors = result.channels[c];
    Json entry = with_errors({{"name", channels[c]}}, errors);
    entry.update({{"nearly_constant", errors.nearly_constant},
                  {"nearly_constant_error", errors.nearly_constant_error},
                  {"usual_std", errors.usual_std}});
    json["channels"].push_back(entry);
  }
  return json;
}

Words remarks_on_vrmse(const Json& errors) {
  Words remarks;
  for (const Json& channel : errors["channels"]) {
    const std::string name = channel["name"];
    const Index samples = channel["nearly_constant"];
    const double usual = channel["usual_std"];
    if (usual == 0 && channel["max_error"] > 0) {
      remarks.push_back(
          fmt::format("{} is constant, so the overall VRMSE and PSNR leave out its error of up to {:.3g}.", name,
                      channel["max_error"].get<double>()));
    } else if (samples > 0 && errors.value("task", "") == "regress") {
      remarks.push_back(
          fmt::format("{} is nearly constant in this data, so its VRMSE is its r.m.s. error over its standard "
                      "deviation in training, "
                      "{:.3g}.",
                      name, usual));
    } else if (samples > 0 && channel["vrmse"] == channel["nearly_constant_error"]) {
      remarks.push_back(fmt::format(
          "{} is nearly constant in every sample, so its VRMSE is its r.m.s. error over its usual standard deviation, "
          "{:.3g}.",
          name, usual));
    } else if (samples > 0) {
      remarks.push_back(fmt::format(
          "{} is nearly constant in {}, which the VRMSE leaves out. There its r.m.s. error is {:.3g} of its usual "
          "standard deviation, {:.3g}.",
          name, count_of(samples, "sample"), channel["nearly_constant_error"].get<double>(), usual));
    }
  }
  return remarks;
}

}  // namespace whorl::workflows
