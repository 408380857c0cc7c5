#include <whorl/core/check.h>
#include <whorl/workflows/runs/task.h>

namespace whorl::workflows {

nn::LossFunction Task::loss(const TrainPlan& /*plan*/, Penalty penalty) const {
  return [penalty = std::move(penalty)](nn::Module& model, const io::Batch& batch) {
    return dynamic_cast<nn::Network&>(model).loss(batch, penalty);
  };
}

Index Task::predict(const Predictor& /*predictor*/, const PredictOptions& /*options*/) const {
  fail<InputError>("A model of {} {} predicts nothing.", "task"_option, traits.name);
}

const Task& task_named(const std::string& name) {
  for (const Task* task : all_tasks()) {
    if (task->traits.name == name) return *task;
  }
  fail<InputError>("There is no task '{}'.", name);
}

}  // namespace whorl::workflows
