// Saves the figures of a report as files of their own: an SVG for a paper, and its numbers as CSV.
#pragma once

#include <whorl/core/shape.h>

#include <filesystem>
#include <functional>

namespace whorl::workflows {

/// Collects the figures that this thread draws while it lives.
class FigureFiles {
 public:
  struct Figure {
    std::string title;
    std::string svg;
    std::string csv;
  };

  FigureFiles();
  ~FigureFiles();
  FigureFiles(const FigureFiles&) = delete;
  FigureFiles& operator=(const FigureFiles&) = delete;

  /// Calls `make` only if figures are being collected.
  static void add(const std::function<Figure()>& make);

  /// Begins the names of the figures that follow with these words, where their titles alone would mislead.
  static void name_after(const std::string& words);

  /// Writes two files for each figure, named after its title, and returns the number of figures. Unless `overwrite` is
  /// set, it writes nothing if any of them exists.
  std::size_t write(const std::filesystem::path& folder, bool overwrite) const;

 private:
  std::vector<Figure> figures_;
  std::string prefix_;
  FigureFiles* outer_;
};

/// Counts the SVG files in a folder, which need not exist.
Index figures_in(const std::filesystem::path& folder);

/// Returns text as a cell of CSV. A spreadsheet takes it as text, even if it looks like a formula.
std::string csv_text(const std::string& text);

}  // namespace whorl::workflows
