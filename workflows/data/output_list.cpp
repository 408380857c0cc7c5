#include <unistd.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/utf8.h>
#include <whorl/workflows/data/output_list.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/output_paths.h>

#include <algorithm>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

namespace whorl::workflows {
namespace {

namespace fs = std::filesystem;

/// JSON's strings must be UTF-8, so any other path is stored as a list of its bytes.
Json path_to_json(const fs::path& path) {
  if (io::is_utf8(path.native())) return path.string();
  return std::vector<unsigned char>(path.native().begin(), path.native().end());
}

fs::path path_from_json(const Json& json) {
  if (json.is_string()) return json.get<std::string>();
  const auto bytes = json.get<std::vector<unsigned char>>();
  return std::string(bytes.begin(), bytes.end());
}

std::string checksum_of_list(const Json& json) {
  return io::Checksum().add(json.at("roots").dump()).add(json.at("outputs").dump()).hex();
}

std::string list_to_text(const OutputList& list, const fs::path& folder) {
  Json json{{"format_version", io::detail::format_version}, {"roots", Json::array()}, {"outputs", Json::array()}};
  for (const fs::path& root : list.roots) {
    json["roots"].push_back(
        {{"absolute", path_to_json(root)}, {"relative", path_to_json(root.lexically_relative(plain_path(folder)))}});
  }
  for (const auto& [name, source] : list.sources) {
    const auto root = std::ranges::find_if(list.roots, std::bind_front(lies_in, source));
    json["outputs"].push_back({{"name", path_to_json(name)},
                               {"root", root - list.roots.begin()},
                               {"source", path_to_json(source.lexically_relative(*root))}});
  }
  json["checksum"] = checksum_of_list(json);
  return to_text(json);
}

/// Returns nothing if the text is damaged.
std::optional<OutputList> list_from_text(const std::string& text, const fs::path& folder) {
  try {
    const Json json = Json::parse(text);
    require(json.at("format_version").get<Index>() <= io::detail::format_version,
            "{} was written by a later release of Whorl. Use that release.", (folder / OutputList::file_name).string());
    if (json.at("checksum") != checksum_of_list(json)) return std::nullopt;
    OutputList list;
    for (const Json& root : json.at("roots")) {
      const fs::path nearby = plain_path(folder / path_from_json(root.at("relative")));
      std::error_code absent;
      list.roots.push_back(fs::is_directory(nearby, absent) ? nearby : path_from_json(root.at("absolute")));
    }
    for (const Json& output : json.at("outputs")) {
      const auto root = output.at("root").get<std::size_t>();
      if (root >= list.roots.size()) return std::nullopt;
      const fs::path source = list.roots[root] / path_from_json(output.at("source"));
      if (!lies_in(source, list.roots[root])) return std::nullopt;
      list.sources[path_from_json(output.at("name"))] = source;
    }
    return list;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

OutputList joined_lists(OutputList list, const OutputList& later) {
  for (const fs::path& root : later.roots) {
    if (std::ranges::count(list.roots, root) == 0) list.roots.push_back(root);
  }
  for (const auto& [name, source] : later.sources) list.sources[name] = source;
  return list;
}

/// Begins a new list as soon as no other job is writing one.
std::unique_ptr<io::AtomicFile> wait_for_list(const fs::path& folder) {
  for (int tries_left = 1200;; --tries_left) {
    try {
      return std::make_unique<io::AtomicFile>(folder / OutputList::file_name);
    } catch (const InputError&) {
      if (tries_left == 0 || access(folder.c_str(), W_OK) != 0) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }
}

}  // namespace

fs::path plain_path(const fs::path& path) {
  const fs::path whole = fs::absolute(path).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

OutputList OutputList::read(const fs::path& folder, const dist::Group& group) {
  const fs::path file = folder / file_name;
  std::optional<std::string> found;
  group.on_root([&] {
    std::error_code absent;
    if (fs::exists(file, absent)) found = io::read_text(file);
  });
  if (!group.broadcast(found.has_value())) return {};
  const std::string text = group.broadcast(found.value_or(""));
  return group.agree_on([&] {
    std::optional<OutputList> list = list_from_text(text, folder);
    if (!list) {
      fail<InputError>("{} is damaged, so it cannot say which files belong in its folder. Remove it to go on without.",
                       file.string());
    }
    return std::move(*list);
  });
}

void OutputList::add_to(const fs::path& folder) const {
  if (const OutputList before = read(folder); joined_lists(before, *this) == before) return;
  make_out_folder(folder);
  const auto extend = [&] {
    const std::unique_ptr<io::AtomicFile> file = wait_for_list(folder);
    const std::string text = list_to_text(joined_lists(read(folder), *this), folder);
    file->write_at(0, std::as_bytes(std::span(text)));
    file->commit();
  };
  // Another thread is outside the command's OutputScope, which would refuse a list that another job has just extended.
  std::async(std::launch::async, extend).get();
}

}  // namespace whorl::workflows
