#include <fmt/format.h>
#include <whorl/io/loading/conditions.h>
#include <whorl/io/write/field_file.h>
#include <whorl/io/write/xdmf.h>
#include <whorl/workflows/archive/latent_sink.h>
#include <whorl/workflows/data/channel_attributes.h>
#include <whorl/workflows/infer/predictor.h>

#include <algorithm>
#include <cmath>

namespace whorl::workflows {

std::string Predictor::xdmf() const { return std::filesystem::path(out).replace_extension(".xdmf"); }

void Predictor::write_fields(const FrameTimes& frames, const Shape& shape, const io::Coordinates& coordinates,
                             const std::function<void(Index, const WriteTile&)>& predict) const {
  const std::string letters = data.space_letters();
  const io::FieldType type = needs_float64(model.normalization) ? io::FieldType::float64 : io::FieldType::float32;
  io::FieldPart part = io::FieldPart::of_all("fields", shape, letters);
  part.axes[0] = frames.letter;
  io::Attachments attachments = io::Attachments::of(coordinates, letters);
  attachments.points = io::MeshPoints::if_needed(shape.space(), letters, coordinates);
  if (!frames.times.empty()) attachments.numbers["t"] = frames.times;
  auto attributes = channel_attributes(data.channels());
  // The result keeps its parameters, so that the model can read it in turn.
  const io::TaskSpec task = model.task();
  for (const io::Parameter& parameter : task.conditioning.parameters) {
    const auto [least, most] = std::ranges::minmax(io::detail::parameter_values(data, parameter));
    if (least == most) attributes.emplace(parameter.name, fmt::to_string(least));
  }
  io::FieldWriter writer(out, shape, {part}, attributes, attachments, {.type = type});
  LatentSink sink(writer, model.normalization, /*mask=*/std::nullopt, /*types=*/nullptr, /*first_sample=*/0);
  ProgressMeter meter("Predicting", shape.cells());
  for (Index i = 0; i < shape.n; ++i) {
    predict(i, [&](nn::Prediction::Tile& tile) {
      std::ranges::transform(tile.values, tile.last_frame, tile.values.begin(),
                             [](float value, float given) { return std::isnan(given) ? NAN : value; });
      sink.write(i, tile.box, tile.values);
      meter.advance(volume(tile.box.size));
    });
  }
  io::XdmfFile description({.file = out,
                            .shape = shape,
                            .letters = letters,
                            .coordinates = coordinates,
                            .channels = data.channels(),
                            .times = frames.times,
                            .first_number = frames.first_number,
                            .number_step = frames.number_step,
                            .type = type});
  sink.commit();
  description.commit();
  for (const std::string& note : description.notes()) context.say("Note: " + note);
}

}  // namespace whorl::workflows
