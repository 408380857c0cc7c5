#include <whorl/core/check.h>
#include <whorl/workflows/options/step_options.h>

namespace whorl::workflows {
namespace {

/// In the order of dist::Algorithm.
Words algorithm_names() { return {"auto", "ring", "hierarchical", "library", "server"}; }

}  // namespace

dist::Algorithm algorithm_named(const std::string& name) {
  const Words names = algorithm_names();
  return static_cast<dist::Algorithm>(std::ranges::find(names, name) - names.begin());
}

OptionGroup StepSettings::options() {
  return {
      "Ranks and memory",
      {choice("reduce", reduce, algorithm_names(), "How gradients are summed; library is MPI's or NCCL's way"),
       choice("wire", wire, {"fp32", "bf16"}, "The type in which gradients travel"),
       number("micro-batch", "N", micro_batch, Limits<Index>{1, 1'000'000'000},
              "The most samples that a rank takes in one pass"),
       number("split-domain", "N", split_domain, Limits<Index>{1, 1'000'000}, "So many ranks share each sample"),
       toggle("recompute", recompute, "Keep fewer fields, and compute the others again going backward"),
       toggle("shard-optimizer", shard_optimizer, "Each rank keeps and updates its part of the optimiser's state")}};
}

nn::StepOptions StepSettings::step_options() const {
  require(wire == "fp32" || reduce != "library", "--wire bf16 is for Whorl's own sums, not for --reduce library.");
  require(!shard_optimizer || reduce == "auto" || reduce == "ring",
          "--shard-optimizer works between the two halves of the ring, so it cannot have --reduce {}.", reduce);
  return {.reduce = {.algorithm = algorithm_named(reduce), .bfloat16_wire = wire == "bf16"},
          .micro_batch = micro_batch.value_or(0),
          .split_domain = static_cast<int>(split_domain),
          .recompute = recompute,
          .shard_optimizer = shard_optimizer};
}

}  // namespace whorl::workflows
