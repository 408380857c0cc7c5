#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/select/listings.h>
#include <whorl/workflows/data/hash_data.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/runs/latent_of.h>
#include <whorl/workflows/runs/stored_hashes.h>
#include <whorl/workflows/runs/training_files.h>
#include <whorl/workflows/search/search_inputs.h>

namespace whorl::workflows {
namespace {

io::Dataset data_of_trials(const TrainOptions& shared, const dist::Group& group) {
  TrainPlan plan(shared);
  group.agree([&] { adopt_autoencoder(plan); });
  return open_training_data(plan, group);
}

}  // namespace

SearchInputs::SearchInputs(const TrainOptions& shared, const dist::Group& group)
    : data_{data_of_trials(shared, group)},
      init_(shared.task.latent_of.empty() ? shared.model.init : autoencoder_file(TrainPlan(shared))) {
  if (!shared.samples.val_data.empty()) {
    io::Selection selection = data().selection();
    selection.paths = shared.samples.val_data;
    data_.push_back(open(selection, group));
  }
  group.on_root([&] {
    for (const io::Dataset& each : data_) files_.push_back(io::detail::files_named_by(each.selection()));
    if (!init_.empty()) init_hash_ = hash_of_weights(init_);
  });
  init_hash_ = group.broadcast(init_hash_);
  for (const io::Dataset& each : data_) hash_together(each, group);
}

Words SearchInputs::identity() const {
  Words lines{"the data " + data().fingerprint()};
  if (data_.size() > 1) lines.push_back("the validation data " + data_.back().fingerprint());
  if (!init_.empty()) lines.push_back("the starting weights " + init_hash_);
  return lines;
}

void SearchInputs::require_unchanged() const {
  for (std::size_t i = 0; i < files_.size(); ++i) {
    data_[i].require_unchanged();
    const Words& paths = data_[i].selection().paths;
    require(io::detail::files_named_by(data_[i].selection()) == files_[i],
            "The files of {} changed while they were in use.", fmt::join(paths, ", "));
  }
  require(init_.empty() || hash_of_weights(init_) == init_hash_, "{} changed while it was in use.", init_);
}

}  // namespace whorl::workflows
