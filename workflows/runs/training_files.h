// Keeps a run's validation data out of its training data. A run whose files are not joined began without these
// checks, and keeps its samples.
#pragma once

#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/runs/train_options.h>

namespace whorl::workflows {

/// Takes the validation files out of the listings of the training data, under whatever names they are there, and
/// returns their names. Throws an InputError if no file is left, or if a training file takes values from one of them.
Words remove_validation_files(Listings& files, const TrainOptions& options, const dist::Group& group);

/// Opens a run's data without its validation files.
io::Dataset open_training_data(const TrainOptions& options, const dist::Group& group);

/// Returns the validation data without the samples at its ends that training has too, as the state from which a solver
/// was restarted. Throws an InputError if that leaves none, or if training has samples from its middle.
io::Dataset without_trained_ends(const io::Dataset& validation, const io::Dataset& training);

/// Refuses validation data of which a file is a copy of a training file. Both must have been hashed.
void require_no_copies(const io::Dataset& validation, const io::Dataset& training);

}  // namespace whorl::workflows
