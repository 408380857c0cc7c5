// The commands, each with its own table of options.
#include <mpi.h>
#include <whorl/core/check.h>
#include <whorl/dist/ranks/launcher.h>
#include <whorl/python/call.h>
#include <whorl/workflows/archive/usages.h>
#include <whorl/workflows/data/usages.h>
#include <whorl/workflows/infer/usages.h>
#include <whorl/workflows/inspect/usages.h>
#include <whorl/workflows/report/usages.h>
#include <whorl/workflows/runs/train_usage.h>
#include <whorl/workflows/support/progress_line.h>
#include <whorl/workflows/train/train.h>

namespace whorl::python {
namespace {

using namespace workflows;

bool has_started_mpi = false;

/// MPI can start only once, and so must outlive each call's World. mpi4py may have started it.
void start_mpi() {
  int is_started = 0;
  int is_finished = 0;
  MPI_Initialized(&is_started);
  MPI_Finalized(&is_finished);
  if (is_finished != 0) fail("MPI has been finalised, so Whorl can run no more commands.");
  if (is_started != 0 || !dist::detail::has_mpi_launcher()) return;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  has_started_mpi = true;
}

void finish_mpi() {
  int is_finished = 0;
  MPI_Finalized(&is_finished);
  if (has_started_mpi && is_finished == 0) MPI_Finalize();
}

void on_all_ranks(const std::function<void(const dist::World&)>& work) {
  call([&] {
    start_mpi();
    const dist::World world;
    world.run_and_throw([&] { work(world); });
  });
}

/// The files that a command reads.
template <class Options>
Words inputs_of(const Options& options) {
  return options.data.paths;
}
Words inputs_of(const DecodeOptions& options) { return {options.input}; }
Words inputs_of(const TrainOptions& options) {
  Words paths = options.data.paths;
  paths.insert(paths.end(), options.samples.val_data.begin(), options.samples.val_data.end());
  return paths;
}

/// Where a call shows its progress. Without `write` it is silent, and without a `width` it writes as to a log.
struct Display {
  nb::object write;
  std::optional<std::size_t> width;

  Callbacks callbacks() const {
    if (write.is_none()) return {};
    ProgressDisplay::Output output{.write = [this](const std::string& text) {
      const nb::gil_scoped_acquire acquired;
      try {
        write(to_python(text));
      } catch (nb::python_error& error) {
        // A stream that fails stops nothing, but Ctrl-C must not be lost.
        if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
      }
    }};
    if (width) output.width = [columns = *width] { return columns; };
    return callbacks_for(std::make_shared<ProgressLine>(output));
  }
};

Usage encode_usage(EncodeOptions& options) {
  Usage usage = usage_of(options);
  usage.groups.back().options.push_back(
      toggle("measure-errors", options.measure_errors, "Decode a coded archive again, to measure its errors"));
  return usage;
}

/// Defines the function `name(operands, options, write, width)`, and `name_options()`, which describes the options.
template <class Options, class Run, class ToPython>
void define(nb::module_& module, const std::string& name, Usage (*usage_for)(Options&), Run run, ToPython result_of,
            const Options& defaults = {}) {
  module.def((name + "_options").c_str(), [=] {
    Options options = defaults;
    return describe(usage_for(options));
  });
  const auto command = [=](const nb::list& operands, const nb::dict& given, nb::object write,
                           std::optional<std::size_t> width) {
    Options options = defaults;
    const Usage usage = usage_for(options);
    assign(given, usage);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (const std::string word = from_python(operands[i]); !word.empty()) usage.operands.at(i).set({word});
    }
    const Display display{.write = std::move(write), .width = width};
    std::invoke_result_t<Run, const Context&, const Options&> result;
    on_all_ranks([&](const dist::World& world) {
      Callbacks callbacks = display.callbacks();
      if (world.size() == 1) {
        try_files(inputs_of(options));
        callbacks.on_work = [show = callbacks.on_work](const WorkDone& done) {
          if (show) show(done);
          if (!done.has_ended) check_signals();
        };
        callbacks.on_progress = [show = callbacks.on_progress](const nn::Progress& progress) {
          if (show) show(progress);
          check_for_exit();
        };
      }
      result = run({world, callbacks}, options);
    });
    return result_of(result);
  };
  module.def(name.c_str(), command, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace

void bind_commands(nb::module_& module) {
  dist::detail::has_mpi_launcher();  // before mpi4py can change the environment
  const auto json = [](const auto& result) { return to_python(result.json); };
  const auto samples = [](const auto& result) { return result.samples; };
  const auto silent_inspect = [](const Context& context, const InspectOptions& own) { return inspect(context, own); };
  define<InspectOptions>(module, "inspect", usage_of, silent_inspect, json);
  define<ConvertOptions>(module, "convert", usage_of, convert, samples);
  define<TrainOptions>(module, "train", train_usage, train, [](const TrainResult& result) {
    return nb::make_tuple(to_python(result.model.parent_path().string()), result.paused_by, result.interrupted);
  });
  define<EvaluateOptions>(module, "evaluate", usage_of, evaluate, json, {.physics = true});
  define<ReportOptions>(module, "report", usage_of, report, [](const ReportResult& result) {
    return nb::make_tuple(to_python(result.file), to_python(result.verdict));
  });
  define<EncodeOptions>(module, "encode", encode_usage, encode, json);
  define<DecodeOptions>(module, "decode", usage_of, decode, json);
  define<PredictOptions>(module, "predict", usage_of, predict, samples);

  module.def("is_root", [] {
    bool is_root = false;
    on_all_ranks([&](const dist::World& world) { is_root = world.is_root(); });
    return is_root;
  });
  module.def("broadcast", [](const nb::str& given) {
    std::string text = from_python(given);
    on_all_ranks([&](const dist::World& world) { text = world.broadcast(text); });
    return to_python(text);
  });
  module.def("finish_mpi", finish_mpi);
}

}  // namespace whorl::python
