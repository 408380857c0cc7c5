#include <whorl/core/check.h>
#include <whorl/io/select/listings.h>
#include <whorl/io/support/input_file.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/workflows/archive/encoded_file.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/runs/run_folder.h>

#include <algorithm>

namespace whorl::workflows {

std::string model_file_of(const std::string& run) {
  return std::filesystem::is_directory(run) ? RunFolder(run).model().string() : run;
}

Option run_operand(std::string& run) { return path("RUN", "", run, "The folder of a run, or its model.safetensors"); }

Words files_read(const std::string& run, const io::Dataset& data) {
  Words files = io::detail::files_named_by(data.selection());
  std::ranges::copy(files_of(data), std::back_inserter(files));
  if (!run.empty()) files.push_back(model_file_of(run));
  return files;
}

nn::TrainedModel load_model(const std::string& run, Device device, nn::Precision precision, const dist::Group& group) {
  return group.agree_on([&] {
    require(std::filesystem::exists(run), "There is no run at {}. Name the {} of whorl train.", run, "out"_option);
    require(std::filesystem::exists(model_file_of(run)), "{} holds no model.safetensors. Has it been trained?", run);
    const std::string file = model_file_of(run);
    if (!io::detail::InputFile(file).head(4).ends_with("HDF")) return nn::TrainedModel::load(file, device, precision);
    const std::string weights = Archive(file).embedded_model();
    require(!weights.empty(), "{} holds no model. Name the run's folder, or a model's file.", file);
    return nn::TrainedModel::from(io::parse_safetensors(weights, file), file, device, precision);
  });
}

}  // namespace whorl::workflows
