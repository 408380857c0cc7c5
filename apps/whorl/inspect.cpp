#include <fmt/ranges.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/data.h>
#include <whorl/apps/whorl/output.h>

#include <nlohmann/json.hpp>

namespace whorl::app {
namespace {

Json to_json(const io::Dataset& data, std::span<const io::Moments> moments) {
  Json channels = Json::array();
  for (std::size_t c = 0; c < moments.size(); ++c) {
    channels.push_back({{"name", data.channels()[c]},
                        {"mean", moments[c].mean},
                        {"std", moments[c].std()},
                        {"min", moments[c].min},
                        {"max", moments[c].max}});
  }
  return {{"samples", data.size()},
          {"shape", space_axes(data.smallest_extent(), data.dimensions())},
          {"sizes_differ", !has_one_extent(data)},
          {"fields", data.selection().fields},
          {"axes", data.selection().axes},
          {"channels", channels}};
}

void print_table(const io::Dataset& data, std::span<const io::Moments> moments) {
  fmt::print("{}\nRead with --fields {} --axes {}\n\n", describe(data), fmt::join(data.selection().fields, ","),
             data.selection().axes);
  fmt::print("{:<16}{:>14}{:>14}{:>14}{:>14}\n", "channel", "mean", "std", "min", "max");
  for (std::size_t c = 0; c < moments.size(); ++c) {
    fmt::print("{:<16}{:>14.6g}{:>14.6g}{:>14.6g}{:>14.6g}\n", data.channels()[c], moments[c].mean, moments[c].std(),
               moments[c].min, moments[c].max);
  }
}

}  // namespace

void inspect(const Invocation& invocation) {
  io::Selection selection;
  bool json = false;
  const Usage usage{.groups = {data_flags(selection), {"Output", {json_flag(json)}}},
                    .required = {"data"},
                    .example = "whorl inspect --data jet.h5 --fields u,v --axes tyx"};
  if (!parse(invocation, usage)) return;

  const io::Dataset data = open(selection, invocation.world);
  const std::vector<io::Moments> moments = measure_together(data, invocation.world);
  if (!invocation.world.is_root()) return;
  if (json) {
    fmt::print("{}", to_text(to_json(data, moments)));
  } else {
    print_table(data, moments);
  }
}

}  // namespace whorl::app
