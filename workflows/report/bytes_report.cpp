#include <whorl/codec/archive/encoding_pass.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/io/support/escaped.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/report/bytes_report.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/report/sections.h>

namespace whorl::workflows {
namespace {

/// Returns the bits for each value against the VRMSE, at steps around `usual_step`.
Chart::Line rate_curve(std::string name, const codec::BlockEncoding& encoding, codec::Method method, double usual_step,
                       double values) {
  Chart::Line line{.name = std::move(name), .marked = true};
  for (const double factor : {0.25, 0.5, 1.0, 2.0, 4.0, 8.0}) {
    const codec::PassResult result = encoding.run({.methods = {method}, .step = factor * usual_step},
                                                  std::min<Index>(encoding.reader().grid().size(), 2));
    line.x.push_back(result.vrmse);
    line.y.push_back(8 * result.bytes / values);
  }
  return line;
}

/// Interpolates between the logarithms of a curve's points. Returns NaN outside them.
double value_at(double place, const std::vector<double>& from, const std::vector<double>& to) {
  for (std::size_t i = 1; i < from.size(); ++i) {
    const double share = std::log(place / from[i - 1]) / std::log(from[i] / from[i - 1]);
    if (share >= 0 && share <= 1) return to[i - 1] * std::pow(to[i] / to[i - 1], share);
  }
  return NAN;
}

std::string verdict_for(double vrmse, double bits, double bits_without, Index model_bytes) {
  if (std::isnan(bits_without))
    return fmt::format("There is no verdict, since no code without the model has its VRMSE of {:.3g} here.", vrmse);
  const std::string figures = fmt::format(
      "at a VRMSE of {:.3g}, the bits for each value are {:.3g} with it and {:.3g} without", vrmse, bits, bits_without);
  if (bits >= bits_without) return fmt::format("The model saves no bytes: {}.", figures);
  return fmt::format(
      "The model saves bytes: {}. The model itself takes {}, which it earns back on {} of such fields in float32.",
      figures, host::format_bytes(model_bytes),
      host::format_bytes(static_cast<Index>(32 * static_cast<double>(model_bytes) / (bits_without - bits))));
}

}  // namespace

ReportBody report_on_bytes(const Report& report, const ReportSubject& subject) {
  const nn::TrainedModel& model = report.model;
  const Index sample_values = volume(subject.data.extent(0)) * std::ssize(model.channels);
  const io::Dataset data =
      subject.data.subset({.count = subject.data.has_one_extent()
                                        ? std::clamp<Index>((Index{1} << 20) / sample_values, 1, subject.data.size())
                                        : 1});
  const auto values = static_cast<double>(data.size() * sample_values);
  const codec::CodedWriter writer{.model = &model, .device = report.device};
  const codec::BlockEncoding encoding(writer, data);
  const double step = encoding.models_own_step();
  const Chart::Line with = rate_curve("with the model", encoding, codec::Method::latent, step, values);
  const Chart::Line without = rate_curve("without", encoding, codec::Method::multiscale, step, values);

  constexpr std::size_t usual = 2;
  const double bits_without = value_at(with.x[usual], without.x, without.y);
  const std::string verdict =
      verdict_for(with.x[usual], with.y[usual], bits_without, std::ssize(codec::packed_model(model)));
  const Chart chart{.title = "Rate against error",
                    .x = {.label = "VRMSE", .logarithmic = true},
                    .y = {.label = "Bits for each value", .logarithmic = true},
                    .lines = {with, without}};

  const Reconstructions comparison(model, std::nullopt, subject.data, geometry_for(model, subject.data), report.device);
  const Json physics = physics_json(comparison, *model.network, std::nullopt);
  const std::string method = fmt::format(
      "The pictures, errors and statistics below are those of the fields once the model has compressed them at its "
      "usual step. {}",
      comparison.coverage);
  return {
      .summary = {.verdict = verdict,
                  .vrmse = with.x[usual],
                  .baseline_vrmse = value_at(with.y[usual], without.y, without.x)},
      .html = html::remark(with.y[usual] < bits_without, verdict) + html::remark(subject.is_held_out, subject.origin) +
              html::section("Rate against error",
                            fmt::format("The curves come from the first {}, and leave out the model's own bytes. For "
                                        "each block, whorl encode takes the better code.",
                                        describe(data)),
                            html::in_a_grid({chart})) +
              "<p>" + io::escaped(method) + "</p>\n" + errors_section(physics) + physics_sections(physics, comparison)};
}

}  // namespace whorl::workflows
