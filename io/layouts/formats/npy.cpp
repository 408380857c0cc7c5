// NumPy's format: a signature, a version, the length of a header, and that header, which is a Python dictionary:
//
//   {'descr': '<f4', 'fortran_order': False, 'shape': (300, 60, 114), }
#include <whorl/core/check.h>
#include <whorl/io/layouts/file_kinds.h>
#include <whorl/io/support/limits.h>

#include <charconv>
#include <cstring>
#include <set>

namespace whorl::io::detail {
namespace {

class Header {
 public:
  Header(const std::string& path, std::string_view text) : path_(path), rest_(text) {}

  void read_into(Array& array) {
    std::set<std::string_view> keys;
    expect(take("{"));
    while (!take("}")) {
      const std::string_view key = quoted();
      expect(keys.insert(key).second && take(":"));
      if (key == "descr") {
        array.type = number_type();
      } else if (key == "fortran_order") {
        array.storage = truth() ? Storage::fortran_order : Storage::c_order;
      } else {
        expect(key == "shape");
        array.shape = shape();
      }
      expect(take(",") || rest_.starts_with('}'));
    }
    take("");
    expect(keys.size() == 3 && rest_.empty());
  }

 private:
  void expect(bool well_formed) const { require(well_formed, "{} is damaged: its .npy header cannot be read.", path_); }

  bool take(std::string_view word) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \n"), rest_.size()));
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::string_view quoted() {
    const char quote = take("\"") ? '"' : '\'';
    expect(quote == '"' || take("'"));
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    expect(text.size() < rest_.size());
    rest_.remove_prefix(text.size() + 1);
    return text;
  }

  bool truth() {
    const bool is_true = take("True");
    expect(is_true || take("False"));
    return is_true;
  }

  NumberType number_type() {
    require(!take("["), "{} holds records, not an array of numbers. Save each of their fields as an array of its own.",
            path_);
    const std::string_view name = quoted();
    const NumberType type = NumberType::from_numpy(name);
    require(type.kind != NumberType::Kind::foreign,
            "{} holds values of the type '{}'. Save them as real numbers of up to 64 bits.", path_, name.substr(0, 16));
    return type;
  }

  std::vector<Index> shape() {
    std::vector<Index> sizes;
    expect(take("("));
    while (!take(")")) {
      require(std::ssize(sizes) < limits::axes, "{} has more than {} axes, which is the limit.", path_, limits::axes);
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), sizes.emplace_back());
      expect(error == std::errc() && sizes.back() >= 0);
      rest_.remove_prefix(end - rest_.data());
      take("L");  // Python 2 wrote long integers so
      expect(take(",") || rest_.starts_with(')'));
    }
    return sizes;
  }

  const std::string& path_;
  std::string_view rest_;
};

}  // namespace

void list_npy(Listing& listing) {
  const std::string& path = listing.file;
  const InputFile file(path);
  const std::string head = file.head(12);
  require(head.size() == 12, "{} is truncated: it ends inside its header.", path);
  require(head[6] >= 1 && head[6] <= 3, "{} has version {} of the .npy format, but only 1 to 3 are known.", path,
          int{head[6]});
  const std::size_t length_bytes = head[6] == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, &head[8], length_bytes);
  require(length <= limits::npy_header_bytes, "{} has a header of {} bytes, but the limit is {}.", path, length,
          limits::npy_header_bytes);

  Array array{.first_byte = static_cast<Index>(8 + length_bytes + length)};
  require(array.first_byte <= static_cast<Index>(file.size()), "{} is truncated: it ends inside its header.", path);
  Header(path, file.read(8 + length_bytes, length)).read_into(array);
  require(!array.shape.empty(), "{} holds one number, not an array.", path);

  const double bytes = array.values() * static_cast<double>(array.type.bytes);
  const auto stored = static_cast<double>(file.size() - array.first_byte);
  require(bytes <= stored, "{} is truncated: the shape {} needs {:.0f} bytes, but it has {:.0f}. Copy it again.", path,
          format_shape(array.shape), bytes, stored);
  require(bytes == stored, "{} goes on for {:.0f} bytes after its array of {}. Save one array in each file.", path,
          stored - bytes, format_shape(array.shape));
  listing.set_only_array(std::move(array));
}

}  // namespace whorl::io::detail
