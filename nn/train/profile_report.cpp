#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/nn/train/profile_report.h>
#include <whorl/nn/train/profile_tables.h>

#include <nlohmann/json.hpp>

namespace whorl {
// NOLINTNEXTLINE(misc-use-internal-linkage): found by its argument's namespace
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Profile::Entry, work, name, detail, layer, backward, track, step, start, seconds)
}  // namespace whorl

namespace whorl::nn {
namespace {

using nlohmann::json;

/// Layers have whatever names their users gave them.
std::string text_of(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

const char* category_of(Work work) {
  switch (work) {
    case Work::step: return "step";
    case Work::layer: return "layer";
    case Work::kernel: return "kernel";
    case Work::data_wait: return "data wait";
    case Work::rank_wait: return "rank wait";
    case Work::reading: return "reading";
    case Work::sum: return "sum";
    case Work::records: break;
  }
  return "records";
}

/// A process for each rank, and in it a thread for each track.
class ChromeTrace {
 public:
  void add(int rank, const std::vector<Profile::Entry>& entries) {
    add({{"ph", "M"}, {"name", "process_name"}, {"pid", rank + 1}, {"args", {{"name", fmt::format("rank {}", rank)}}}});
    std::map<std::string, int> threads;
    for (const Profile::Entry& entry : entries) {
      const auto [thread, is_new] = threads.try_emplace(entry.track, next_thread_);
      if (is_new) {
        add({{"ph", "M"},
             {"name", "thread_name"},
             {"pid", rank + 1},
             {"tid", next_thread_++},
             {"args", {{"name", entry.track}}}});
      }
      json args = json::object();
      if (entry.step > 0) args["step"] = entry.step;
      if (entry.work == Work::kernel) args.update({{"variant", entry.detail}, {"layer", entry.layer}});
      add({{"ph", "X"},
           {"name", entry.work == Work::layer && entry.backward ? entry.name + " backward" : entry.name},
           {"cat", category_of(entry.work)},
           {"pid", rank + 1},
           {"tid", thread->second},
           {"ts", entry.start * 1e6},
           {"dur", entry.seconds * 1e6},
           {"args", args}});
    }
  }

  std::string text() const {
    return R"({"format_version":1,"displayTimeUnit":"ms","traceEvents":[)" + events_ + "\n]}\n";
  }

 private:
  void add(const json& event) {
    events_ += events_.empty() ? "\n" : ",\n";
    events_ += text_of(event);
  }

  std::string events_;
  int next_thread_ = 1'000'000;  // Perfetto takes a thread with its process's number for the main one
};

}  // namespace

std::string write_profile(const std::filesystem::path& folder, const std::vector<Profile::Entry>& mine,
                          const dist::Group& group) {
  ProfileTables tables;
  ChromeTrace trace;
  group.gather(text_of(mine), [&](int rank, std::span<const char> theirs) {
    const auto entries = json::parse(theirs.begin(), theirs.end()).get<std::vector<Profile::Entry>>();
    tables.add_rank(entries);
    trace.add(rank, entries);
  });
  group.on_root([&] {
    io::write_atomically(folder / "profile.txt", tables.text());
    io::write_atomically(folder / "profile.trace.json", trace.text());
  });
  return group.is_root() ? tables.text() : "";
}

}  // namespace whorl::nn
