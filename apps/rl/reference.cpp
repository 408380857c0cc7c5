#include <whorl/apps/rl/reference.h>
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <optional>
#include <sstream>

namespace whorl::rl {
namespace {

constexpr std::uintmax_t largest_file = 16 << 20;

/// Splits a line at semicolons, tabs, commas or spaces: the first of these that it contains. With semicolons or tabs, a
/// comma is the decimal mark.
std::vector<std::string> cells_of(std::string line) {
  std::erase_if(line, [](char letter) { return letter == '"' || letter == '\''; });
  const auto has = [&](char letter) { return line.find(letter) != std::string::npos; };
  constexpr std::string_view separators = ";\t, ";
  const char separator = *std::find_if(separators.begin(), separators.end() - 1, has);
  if (separator != ',') std::ranges::replace(line, ',', '.');
  std::vector<std::string> cells;
  std::istringstream stream(line);
  for (std::string cell; std::getline(stream, cell, separator);) {
    cell.erase(cell.find_last_not_of(' ') + 1).erase(0, cell.find_first_not_of(' '));
    if (!cell.empty() || (separator != ' ' && !cells.empty())) cells.push_back(cell);
  }
  return cells;
}

std::optional<double> number_in(std::string cell) {
  std::ranges::replace(cell, 'D', 'E');  // as Fortran writes
  double number = 0;
  const char* end = cell.data() + cell.size();
  const auto [stop, error] = std::from_chars(cell.data() + (cell.starts_with('+') ? 1 : 0), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

std::string text_of(const std::string& path) {
  std::error_code unreadable;  // reading says why
  require(std::filesystem::file_size(path, unreadable) <= largest_file || unreadable,
          "{} is too large to be a spectrum.", path);
  std::string text = io::read_text(path);
  require(text.find('\0') == std::string::npos, "{} is not a table in UTF-8. Save it as CSV.", path);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::erase(text, '\r');
  return text;
}

std::vector<double> read_shells(const std::string& path, Index kmax) {
  std::vector<double> shells(kmax);
  std::istringstream lines(text_of(path));
  Index number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    const std::vector<std::string> cells = cells_of(line.substr(0, line.find_first_of("#%")));
    require(cells.size() < 2 || (cells[1] != "k" && cells[1] != "K"),
            "{}, line {}: k must be the first column, and E the second.", path, number);
    const std::optional<double> k = cells.empty() ? std::nullopt : number_in(cells[0]);
    if (!k) continue;  // a title, the columns' names or a comment
    require(*k == std::round(*k), "{}, line {}: k is {}, but shells lie at whole wavenumbers.", path, number, cells[0]);
    if (*k < 1 || *k > static_cast<double>(kmax)) continue;
    const std::string cell = cells.size() > 1 ? cells[1] : "";
    const double energy = number_in(cell).value_or(0);
    require(energy > 0 && std::isfinite(energy), "{}, line {}: E must be a number above 0, not '{}'.", path, number,
            cell);
    double& shell = shells[static_cast<std::size_t>(*k) - 1];
    require(shell == 0, "{}, line {}: k = {} is given twice.", path, number, *k);
    shell = energy;
  }
  const auto missing = std::ranges::find(shells, 0);
  require(missing == shells.end(), "{} has no line for k = {}. It needs the columns k and E, from 1 to --kmax, {}.",
          path, missing - shells.begin() + 1, kmax);
  return shells;
}

}  // namespace

// Within a shell, a mode's energy is assumed to follow Kolmogorov's law. Only the first shell depends on that.
double flexi_factor(Index shell) {
  double all = 0;
  double in_plane = 0;
  for (Index z = -shell; z <= shell; ++z) {
    for (Index y = -shell; y <= shell; ++y) {
      for (Index x = -shell; x <= shell; ++x) {
        const Index squared = x * x + y * y + z * z;
        if (squared <= shell * (shell - 1) || squared > shell * (shell + 1)) continue;
        const double energy = std::pow(static_cast<double>(squared), -11.0 / 6);
        all += energy;
        if (x == 0) in_plane += energy;
      }
    }
  }
  return 1 + in_plane / all;
}

Reference::Reference(const std::string& path, bool is_textbook, Index kmax, double alpha)
    : shells_(read_shells(path, kmax)), factors_(kmax, 1), alpha_(alpha) {
  for (Index k = 1; is_textbook && k <= kmax; ++k) factors_[k - 1] = flexi_factor(k);
}

std::vector<double> Reference::from_solver(std::span<const double> spectrum) const {
  std::vector<double> shells(shells_.size());
  for (std::size_t k = 0; k < shells.size(); ++k) shells[k] = spectrum[k] / factors_[k];
  return shells;
}

double Reference::reward(std::span<const double> shells) const {
  double sum = 0;
  for (std::size_t k = 0; k < shells_.size(); ++k) sum += std::pow(shells[k] / shells_[k] - 1, 2);
  return 2 * std::exp(-sum / static_cast<double>(shells_.size()) / alpha_) - 1;
}

}  // namespace whorl::rl
