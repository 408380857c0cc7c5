#include <whorl/io/layouts/paths.h>
#include <whorl/io/select/array_files.h>

#include <set>

namespace whorl::io::detail {
namespace {

struct FileName {
  explicit FileName(const Array& array) : stem(array.name()), letters(stem.substr(0, end_before_numbers(stem))) {
    word = stem.substr(0, stem.find_first_not_of("0123456789", letters.size()));
    // The digits of "t0.25" are one number.
    if (number_at(stem, letters.size()).size() > word.size() - letters.size()) word = stem;
  }

  std::string stem;     ///< "u1_0007"
  std::string letters;  ///< "u"
  std::string word;     ///< "u1"
};

}  // namespace

void name_array_files(std::span<Listing> files, const std::vector<std::string>& fields) {
  const std::set wanted(fields.begin(), fields.end());
  std::set<std::string> words;
  for (const Listing& file : files) {
    if (file.is_one_array) words.insert(FileName(file.arrays.front()).word);
  }
  for (Listing& file : files) {
    if (!file.is_one_array) continue;
    const auto [stem, letters, word] = FileName(file.arrays.front());
    const bool are_digits_a_number =
        !words.contains(letters) && !wanted.contains(word) && (word == stem || wanted.contains(letters));
    const std::string& series = are_digits_a_number ? letters : word;
    file.arrays.front().series = letters.empty() ? "array" : series;
  }
}

}  // namespace whorl::io::detail
