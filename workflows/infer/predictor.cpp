#include <whorl/io/write/field_file.h>
#include <whorl/io/write/xdmf.h>
#include <whorl/workflows/data/channel_attributes.h>
#include <whorl/workflows/infer/predictor.h>

#include <algorithm>
#include <cmath>

namespace whorl::workflows {

std::string Predictor::xdmf() const { return std::filesystem::path(out).replace_extension(".xdmf"); }

void Predictor::write_fields(char letter, const Shape& shape, const io::Coordinates& coordinates,
                             const std::function<std::vector<float>(Index)>& frame) const {
  const std::string letters = data.space_letters();
  io::FieldPart part = io::FieldPart::of_all("fields", shape, letters);
  part.axes[0] = letter;
  io::FieldWriter writer(out, shape, {part}, channel_attributes(data.channels()),
                         io::Attachments::of(coordinates, letters));
  for (Index i = 0; i < shape.n; ++i) {
    std::vector<float> values = frame(i);
    model.normalization.restore(values, {.size = shape.space()});
    writer.write(i, values);
  }
  writer.commit();
  const io::TaskSpec& task = model.network->architecture().task;
  const Index first = letter == 't' ? task.history * task.stride : 0;
  io::write_atomically(xdmf(),
                       io::describe_in_xdmf(out, shape, letters, coordinates, data.channels(), first, task.stride));
}

std::optional<std::vector<float>> next_masked_frame(nn::Prediction& prediction) {
  std::vector<float> values = prediction.next();
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return std::nullopt;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(prediction.last_frame()[i])) values[i] = NAN;
  }
  return values;
}

}  // namespace whorl::workflows
