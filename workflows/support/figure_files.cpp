#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/workflows/support/figure_files.h>

#include <map>
#include <utility>

namespace whorl::workflows {
namespace {

thread_local FigureFiles* collecting_figures = nullptr;

/// Returns small letters, digits and dashes, which any file system and LaTeX take.
std::string file_name_for(const std::string& title) {
  std::string name;
  for (const unsigned char letter : title.substr(0, 100)) {
    if (letter < 128 && std::isalnum(letter) != 0) {
      name += static_cast<char>(std::tolower(letter));
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  if (name.ends_with('-')) name.pop_back();
  return name.empty() ? "figure" : name;
}

}  // namespace

FigureFiles::FigureFiles() : outer_(std::exchange(collecting_figures, this)) {}

FigureFiles::~FigureFiles() { collecting_figures = outer_; }

void FigureFiles::add(const std::function<Figure()>& make) {
  if (collecting_figures == nullptr) return;
  collecting_figures->figures_.emplace_back(make()).title.insert(0, collecting_figures->prefix_);
}

void FigureFiles::name_after(const std::string& words) {
  if (collecting_figures != nullptr) collecting_figures->prefix_ = words + ' ';
}

std::size_t FigureFiles::write(const std::filesystem::path& folder, bool overwrite) const {
  std::map<std::string, int> uses;
  std::vector<std::pair<std::filesystem::path, const std::string*>> files;
  for (const Figure& figure : figures_) {
    std::string name = file_name_for(figure.title);
    if (const int use = ++uses[name]; use > 1) name += fmt::format("_{}", use);
    files.insert(files.end(), {{folder / (name + ".svg"), &figure.svg}, {folder / (name + ".csv"), &figure.csv}});
  }
  for (const auto& [path, text] : files)
    require(overwrite || !std::filesystem::exists(path), "{} exists. Name another folder, or replace it with {}.",
            path.string(), "overwrite"_option);
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  require(!error, "Cannot make the folder {} for {}: {}.", folder.string(), "figures"_option, error.message());
  for (const auto& [path, text] : files) io::write_atomically(path, *text);
  return figures_.size();
}

Index figures_in(const std::filesystem::path& folder) {
  std::error_code absent;
  return std::ranges::count(std::filesystem::directory_iterator(folder, absent), ".svg",
                            [](const auto& entry) { return entry.path().extension(); });
}

std::string csv_text(const std::string& text) {
  std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace whorl::workflows
